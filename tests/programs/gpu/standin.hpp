// A stand-in for the CUDA driver, the runtime and CUPTI, on a machine with no GPU. It replays what
// recorder.cpp wrote down on a real GPU, and keeps the traps that the real libraries have.
//
// STANDIN_RECORDING   the file to replay
// STANDIN_FAIL        FUNCTION=STATUS, or FUNCTION=STATUS@N to fail from the Nth call on
// STANDIN_CUPTI       CUPTI's version; STANDIN_RUNTIME that of the program's CUDA
// STANDIN_FREE_MIB    the GPU's free memory
// STANDIN_DEVICE      the GPU that the program uses, of two
// STANDIN_DROP        drop every Nth kernel record
// STANDIN_SILENT      count nothing and report success, as a CUPTI of the wrong version does
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

// Parameter structs are read as words, at the places that NVIDIA's headers give them.
using Words = uint64_t*;
using Values = std::vector<double>;

struct Record {
  std::vector<uint8_t> bytes;
  std::string name;
};

struct Metric {
  std::string name, description;
  int type;
};

struct Recording {
  std::string gpu;
  std::map<int, int> attributes;
  std::vector<std::string> events;
  std::multimap<uint32_t, Record> records;
  std::vector<Metric> metrics;
  std::vector<Values> values;
};

const Recording& recording();
int injected_status(const char* function);

inline long setting(const char* name, long fallback) {
  const char* text = std::getenv(name);
  return text ? std::atol(text) : fallback;
}

// Ends the program over something that harms it on a real GPU.
[[noreturn]] inline void harm(const char* what) {
  std::fprintf(stderr, "stand-in: %s\n", what);
  std::abort();
}

#define API extern "C" int
#define MAY_FAIL \
  if (int status = injected_status(__func__)) return status
#define SIZED(bytes) \
  MAY_FAIL;          \
  if (p[0] != (bytes)) return 10
