// The stand-in library (see standin.hpp): it reads a recording, and plays it to a Kokkos tool.
#include <dlfcn.h>

#include <csignal>
#include <fstream>

#include "standin_profiler.hpp"

static std::string rest_of(std::istream& words) {
  std::string rest;
  std::getline(words >> std::ws, rest);
  return rest;
}

static void parse(Recording& into, const std::string& line) {
  std::istringstream words(line);
  std::string verb, text;
  uint32_t number;
  words >> verb;
  if (verb == "gpu") into.gpu = rest_of(words);
  if (verb == "attribute" && words >> number) words >> into.attributes[number];
  if (verb == "call" || verb == "begin" || verb == "end") into.events.push_back(line);
  if (verb == "metric" && words >> text >> number) into.metrics.push_back({text, rest_of(words), int(number)});
  if (verb == "values") into.values.emplace_back();
  for (double value; verb == "values" && words >> value;) into.values.back().push_back(value);
  if (verb == "record" && words >> number >> text) {
    Record record{{}, rest_of(words)};
    for (size_t at = 0; at < text.size(); at += 2) record.bytes.push_back(std::stoi(text.substr(at, 2), nullptr, 16));
    into.records.emplace(number, record);
  }
}

// Never destroyed, since tools use it during exit().
const Recording& recording() {
  static const Recording* recording = [] {
    auto* recording = new Recording;
    std::ifstream file(std::getenv("STANDIN_RECORDING"));
    for (std::string line; std::getline(file, line);) parse(*recording, line);
    return recording;
  }();
  return *recording;
}

int injected_status(const char* function) {
  static std::atomic<int> calls;
  char name[80];
  int status = 0, from = 1;
  const char* wish = std::getenv("STANDIN_FAIL");
  if (!wish || std::sscanf(wish, "%79[^=]=%d@%d", name, &status, &from) < 2 || std::strcmp(name, function)) return 0;
  return ++calls >= from ? status : 0;
}

namespace {
void* tool;

template <class... Arguments>
void hook(const std::string& name, Arguments... arguments) {
  if (void* function = dlsym(tool, ("kokkosp_" + name).c_str())) reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
}

struct Space {
  char name[64];
};

struct Interface {
  void (*fence)(uint32_t);
  void* padding[31];
};

uint64_t time_of(const Record& record, size_t offset) {
  return field<uint64_t>(const_cast<uint8_t*>(record.bytes.data()), offset);
}

struct Player {
  uint32_t correlations = 0;
  uint64_t shift = 0;
  size_t next_values = 0;
  std::vector<std::pair<uint64_t, bool>> open_kernels;  // each one's id, and whether it is on the GPU

  void begin(const std::string& kind, uint32_t space, const std::string& label) {
    // No View has an address that can be read.
    const auto* address = reinterpret_cast<const void*>(0x7000000000UL);
    if (kind == "region") return hook("push_profile_region", label.c_str());
    if (kind == "copy") return hook("begin_deep_copy", Space{"Host"}, "to", address, Space{"Cuda"}, "from", address, std::stoul(label));
    const bool on_gpu = space >> 24 == 2;
    open_kernels.emplace_back(0, on_gpu);
    hook("begin_parallel_" + kind, label.c_str(), space | (on_gpu ? device() << 17 : 0), &open_kernels.back().first);
  }

  void end(const std::string& kind) {
    if (kind == "region") return hook("pop_profile_region");
    if (kind == "copy") return hook("end_deep_copy");
    hook("end_parallel_" + kind, open_kernels.back().first);
    open_kernels.pop_back();
  }

  void call(uint32_t id, uint32_t correlation, const std::string& function) {
    const auto is = [&](const char* part) { return function.find(part) != std::string::npos; };
    auto [entry, last] = recording().records.equal_range(correlation);
    announce_call(id, correlations + correlation, function, entry == last ? nullptr : &entry->second);
    if (is("Capture")) capturing = is("Begin");
    if (id == 307 && !capturing && !open_kernels.empty() && next_values < recording().values.size()) {
      const Values& values = recording().values[next_values++];
      if (profiler.started) count_kernel(values), usleep(1000 * setting("STANDIN_COUNT_MS", 0));
    }
    for (; entry != last; ++entry) {
      // An idle GPU starts at once; on a busy one the recorded order and overlaps stay.
      if (now() > busy_until) shift = now() - time_of(entry->second, 16);
      busy_until = std::max<uint64_t>(busy_until, time_of(entry->second, 24) + shift);
      deliver(entry->second, correlations + correlation, shift, !(profiler.started && is("Memset")));
    }
  }

  void play() {
    for (const auto& event : recording().events) {
      std::istringstream words(event);
      std::string verb, kind;
      uint32_t first = 0, second = 0;
      words >> verb;
      if (verb == "call" && words >> first >> second) call(first, second, rest_of(words));
      if (verb == "begin" && words >> kind >> first) begin(kind, first, rest_of(words));
      if (verb == "end" && words >> kind) end(kind);
    }
    correlations += 100000, next_values = 0;
  }
};
}  // namespace

// Plays the recording `rounds` times. The ending is `finalize`, `exit`, `twice` or `signal`.
API standin_main(int rounds, const char* ending) {
  has_context = true;
  tool = dlopen(std::getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
  Player player;
  for (int runs = std::strcmp(ending, "twice") ? 1 : 2; runs > 0; --runs) {
    bool settings[256] = {true};
    hook("init_library", 0, uint64_t{20240906}, uint32_t{0}, (void*)nullptr);
    hook("request_tool_settings", uint32_t{1}, +settings);
    hook("provide_tool_programming_interface", uint32_t{1}, Interface{[](uint32_t) { cuCtxSynchronize(); }, {}});
    for (int round = 0; round < rounds; ++round) player.play();
    // Thousands of rounds would take as long as on the GPU.
    if (rounds < 100) cuCtxSynchronize();
    busy_until = 0;
    if (!std::strcmp(ending, "exit")) std::exit(0);
    if (!std::strcmp(ending, "signal")) std::raise(SIGTERM);
    hook("finalize_library");
    if (activity.callback || profiler.enabled) harm("the tool kept CUPTI after finalize");
  }
  return 0;
}
