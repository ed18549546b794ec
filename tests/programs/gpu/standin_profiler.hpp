// The stand-in's Range Profiler. As on the GPU, counters that patch the code take the second pass.
#pragma once

#include <unistd.h>

#include <cmath>

#include "standin_activity.hpp"

constexpr int hardware_pass = 1, patched_pass = 2;

struct Host {
  bool spoiled = false;
  std::vector<int> metrics;
};

// What the counter data image holds.
struct Image {
  size_t count;
  struct {
    const Values* values;
    int passes;
    bool unpatched;
  } ranges[32];
};

inline struct Profiler {
  bool enabled, sized, started, replays;
  int needed, pass;
  Image* image;
  // The first range of this round of passes, and the kernels since the start.
  size_t first, kernels;
  size_t room;
} profiler;

inline int passes_of(const std::string& metric) {
  if (metric.find("sass_average") != std::string::npos) return hardware_pass | patched_pass;
  return metric.find("sass") != std::string::npos ? patched_pass : hardware_pass;
}

inline int find_metric(const std::string& name, bool or_base = false) {
  for (size_t index = 0; index < recording().metrics.size(); ++index) {
    const std::string& known = recording().metrics[index].name;
    if (known == name || (or_base && known.substr(0, known.find('.')) == name)) return index;
  }
  return -1;
}

template <class T>
T* at(Words p, int word) {
  return reinterpret_cast<T*>(p[word]);
}

template <class T>
int give(Words p, int word, T value) {
  return p[word] = (uint64_t)value, 0;
}

API cuptiProfilerInitialize(Words p) { SIZED(16); return usleep(1000 * setting("STANDIN_SETUP_MS", 0)), 0; }
API cuptiDeviceGetChipName(Words p) { SIZED(32); return p[2] == size_t(device()) ? give(p, 3, "GH100") : 2; }
API cuptiProfilerHostInitialize(Words p) { SIZED(48); return give(p, 5, new Host); }
API cuptiProfilerHostDeinitialize(Words p) { SIZED(24); return delete at<Host>(p, 2), 0; }
API cuptiProfilerHostGetConfigImageSize(Words p) { SIZED(32); return at<Host>(p, 2)->spoiled ? 1 : give(p, 3, 1); }
API cuptiProfilerHostGetNumOfPasses(Words p) { SIZED(40); return give(p, 4, __builtin_popcount(*at<uint8_t>(p, 3))); }

API cuptiProfilerHostGetBaseMetrics(Words p) {
  SIZED(48);
  auto& names = *new std::vector<const char*>;
  for (const Metric& metric : recording().metrics)
    if (metric.type == int(p[3]) && metric.name.find(".per_second") == std::string::npos)
      names.push_back(strndup(metric.name.c_str(), metric.name.find('.')));
  return give(p, 4, names.data()), give(p, 5, names.size());
}

API cuptiProfilerHostGetMetricProperties(Words p) {
  SIZED(60);
  const int index = find_metric(at<char>(p, 3), true);
  if (index < 0) return 1;
  const Metric& metric = recording().metrics[index];
  const auto mentions = [&](const char* word) { return metric.description.find(word) != std::string::npos; };
  give(p, 4, metric.description.c_str());
  give(p, 6, mentions("instructions") ? "instruction" : mentions("bytes") ? "byte" : "");
  return give(p, 7, metric.type);
}

API cuptiProfilerHostConfigAddMetrics(Words p) {
  SIZED(40);
  Host& host = *at<Host>(p, 2);
  if (!host.metrics.empty()) harm("metrics that are added in several calls give wrong counts");
  for (size_t index = 0; index < p[4]; ++index) {
    host.metrics.push_back(find_metric(at<const char*>(p, 3)[index]));
    host.spoiled |= host.metrics.back() < 0;
  }
  return host.spoiled;
}

API cuptiProfilerHostGetConfigImage(Words p) {
  SIZED(40);
  for (int metric : at<Host>(p, 2)->metrics) *at<uint8_t>(p, 4) |= passes_of(recording().metrics[metric].name);
  return 0;
}

API cuptiProfilerHostEvaluateToGpuValues(Words p) {
  SIZED(72);
  const auto& range = at<Image>(p, 3)->ranges[p[5]];
  for (size_t index = 0; index < p[7]; ++index) {
    const char* name = at<const char*>(p, 6)[index];
    const int passes = passes_of(name);
    const double value = passes & patched_pass && range.unpatched ? 0 : range.values->at(find_metric(name));
    at<double>(p, 8)[index] = passes & ~range.passes ? NAN : value;
  }
  return 0;
}

API cuptiRangeProfilerEnable(Words p) {
  SIZED(32);
  if (profiler.enabled) harm("two range profilers crash CUPTI");
  return profiler = {}, profiler.enabled = true, give(p, 3, &profiler);
}

API cuptiRangeProfilerDisable(Words p) { SIZED(24); return profiler = {}, 0; }
API cuptiRangeProfilerGetCounterDataSize(Words p) { SIZED(64); return profiler.sized = true, profiler.room = p[5], give(p, 7, sizeof(Image)); }
API cuptiRangeProfilerDecodeData(Words p) { SIZED(32); return 0; }
API cuptiRangeProfilerGetCounterDataInfo(Words p) { SIZED(40); return give(p, 4, at<Image>(p, 2)->count); }

API cuptiRangeProfilerCounterDataImageInitialize(Words p) {
  SIZED(40);
  if (!profiler.sized) harm("an image whose size was not asked for crashes CUPTI");
  return *at<Image>(p, 4) = {}, profiler.first = 0, 0;
}

API cuptiRangeProfilerSetConfig(Words p) {
  SIZED(90);
  profiler.needed = *at<uint8_t>(p, 4), profiler.image = at<Image>(p, 6), profiler.replays = p[7] >> 32 == 2;
  return 0;
}

API cuptiRangeProfilerStart(Words p) {
  SIZED(24);
  cuCtxSynchronize();
  return profiler.started = true, profiler.kernels = 0, 0;
}

API cuptiRangeProfilerStop(Words p) {
  SIZED(41);
  profiler.started = false;
  if (!profiler.replays) profiler.pass ^= 1;
  if (profiler.pass == 0) profiler.first = profiler.image->count;
  return 0;
}

inline void count_kernel(const Values& values) {
  if (profiler.replays && profiler.needed != hardware_pass && 2 * free_memory() < total_memory)
    harm("a replay on a full GPU takes 14 s");
  const size_t index = profiler.first + profiler.kernels++;
  if (index >= std::min(profiler.room, std::size(profiler.image->ranges)) || setting("STANDIN_SILENT", 0)) return;
  auto& range = profiler.image->ranges[index];
  range.values = &values;
  range.passes |= profiler.replays ? profiler.needed : 1 << profiler.pass;
  range.unpatched |= !profiler.replays && activity.kinds[kernel_kind];
  profiler.image->count = std::max(profiler.image->count, index + 1);
}
