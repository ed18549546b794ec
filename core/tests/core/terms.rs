use kroof_core::profile::{Level, Note, Precision, RoofName, Work};

#[test]
fn work_keeps_unknown_terms_and_the_order_of_its_keys() {
    let stored = concat!(
        r#"{"device":"fpga","source":"","counted_calls":1,"seconds":null,"flops":3.0,"#,
        r#""flops_by_precision":{"bf16":1.0,"fp64":1.0,"fp64_tensor":1.0},"#,
        r#""flops_by_width":{"1024":1.0,"256":1.0,"scalar":1.0},"#,
        r#""bytes":{"DRAM":1.0,"HBM":2.0,"L1":3.0,"core":4.0},"estimate":true,"#,
        r#""notes":["only one call was counted; --exact counts all","it rained"]}"#
    );
    let work: Work = serde_json::from_str(stored).unwrap();
    assert_eq!((work.source, work.bytes[&Level::Dram]), (None, 1.0));
    assert_eq!(work.notes[0], Note::OneCallCounted);
    assert_eq!(serde_json::to_string(&work).unwrap(), stored);
}

#[test]
fn a_roof_is_named_after_its_precision_or_level_even_if_that_is_unknown() {
    for (text, name) in [
        ("fp64_tensor", RoofName::Peak(Precision::Fp64Tensor)),
        ("fp32_no_fma", RoofName::NoFma(Precision::Fp32)),
        ("fp8_scalar", RoofName::Scalar("fp8".into())),
        ("fp8", RoofName::Peak("fp8".into())),
        ("L4", RoofName::Level(Level::cache(4))),
        ("STREAM_triad", RoofName::Triad),
    ] {
        assert_eq!((RoofName::from(text), &*name.to_string()), (name, text));
    }
}

#[test]
fn a_note_about_every_call_of_a_part_is_not_claimed_for_the_sum() {
    let part = |counted_calls, notes: &[Note]| Work {
        seconds: Some(1.0),
        counted_calls,
        notes: notes.to_vec(),
        ..Work::default()
    };
    let mut sum = part(2, &[Note::TimedWhileCounted]);
    sum.absorb(&part(3, &[Note::TimedWhileCounted]));
    assert_eq!(sum.notes, [Note::TimedWhileCounted]);
    sum.absorb(&part(1, &[Note::OneCallCounted]));
    assert_eq!(
        sum.notes,
        [Note::PartlyTimedWhileCounted, Note::FewCallsCounted]
    );
}
