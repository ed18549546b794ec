//! The tools that are listed after kroof get every hook.

use kroof_tests::Outcome;

use super::*;

fn with_other_tool(kokkos: Kokkos, wish: &str) -> (Outcome, Profile) {
    let other = Program::c("tests/programs/library/other_tool.c").build_library("libother.so");
    let ours = tool_library().display();
    let list = format!("{ours};/no/such/tool.so;{};{ours}", other.display());
    let sandbox = Sandbox::new();
    let run = scenario(&sandbox, kokkos, "events")
        .env(kokkos.tool_variable(), list)
        .env(wish, "1")
        .succeeds();
    (run, sound(sandbox.profile()))
}

#[test]
fn each_tool_sees_the_events_under_its_own_ids() {
    for kokkos in BOTH {
        let (run, profile) = with_other_tool(kokkos, "WANT_NOTHING");
        let keys = [
            "position",
            "ended",
            "wrong_ids",
            "tool_fences",
            "regions",
            "sections",
            "copied",
            "allocated",
        ];
        assert_eq!(
            keys.map(|key| run.number("other", key)),
            [2.0, 5.0, 0.0, 0.0, 6.0, 5.0, 8000.0, 1.0]
        );
        assert_eq!(profile.node("fill")["calls"], 5);
        assert_eq!(warnings(&profile, "tool_not_loaded"), 1);
    }
}

#[test]
fn their_fences_happen_and_are_not_the_users() {
    for wish in ["WANT_GLOBAL_FENCING", "WANT_OWN_FENCES"] {
        let (run, profile) = with_other_tool(Kokkos::V5, wish);
        assert!(run.number("other", "tool_fences") >= 5.0);
        assert!(!profile.outline().contains("Tool"), "{}", profile.outline());
        assert_eq!(warnings(&profile, "unmatched_end"), 0);
    }
}
