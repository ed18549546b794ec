// The command line of a suite; see main.cpp.
#pragma once
#include <cstdio>

#include "trial.hpp"

static bool is_named(const Case& c, const std::string& name) { return name == c.label || name == c.cause; }

static void print_truth(const Case& c) {
  std::printf("%s cause=%s view=%s twin=%s threads=%d flag=%s\n", c.label.c_str(), c.cause.c_str(), c.view.c_str(),
              c.twin.c_str(), c.threads, c.flag.c_str());
}

// Returns whether the result is right.
static bool run(const Case& c, double seconds) {
  if (c.threads > threads()) {
    std::printf("%s left out: it needs %d threads\n", c.label.c_str(), c.threads);
    return true;
  }
  Trial trial(c.label, c.twin, seconds);
  c.run(trial);
  std::printf("%s seconds=%.4g", c.label.c_str(), trial.seconds);
  if (trial.twin_seconds > 0) std::printf(" twin_seconds=%.4g speedup=%.2f", trial.twin_seconds, trial.seconds / trial.twin_seconds);
  std::printf(" result=%s\n", trial.agrees ? "right" : "WRONG");
  return trial.agrees;
}

// Does what the command line says, and returns the status.
static int run_suite(int argc, char** argv) {

  bool list = false;
  double seconds = 0.15;
  std::vector<std::string> names;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    int length = 0;
    if (word == "--list") {
      list = true;
    } else if (std::any_of(cases().begin(), cases().end(), [&](const Case& c) { return is_named(c, word); })) {
      names.push_back(word);
    } else if (std::sscanf(word.c_str(), "--seconds=%lf%n", &seconds, &length) != 1 || word[length] || !std::isfinite(seconds)) {
      std::fprintf(stderr, "'%s' is not --list, --seconds=NUMBER, or a label or cause that --list prints\n", word.c_str());
      return 2;
    }
  }

  bool right = true;
  for (const Case& c : cases()) {
    if (!names.empty() && std::none_of(names.begin(), names.end(), [&](const std::string& name) { return is_named(c, name); })) continue;
    if (list) {
      print_truth(c);
    } else if (!run(c, seconds)) {
      right = false;
    }
  }
  return right ? 0 : 1;
}
