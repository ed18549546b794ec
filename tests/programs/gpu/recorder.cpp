// A Kokkos tool that writes down what a real GPU and CUPTI return, for the stand-in to replay.
// It shares no code with kroof. scripts/record-cupti.sh builds and runs it.
//
// Without RECORD_METRICS it prints the GPU, the hooks, the driver calls and the activity records.
// With it, a comma-separated list, it prints those metrics for every GPU kernel instead.
#include <cuda.h>
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) \
  if (int status = (call)) std::fprintf(stderr, "%s: %d\n", #call, status), std::exit(1)
#define PARAMS(name, type, ...) type name = {type##_STRUCT_SIZE, nullptr, __VA_ARGS__}

namespace {
FILE* out;
std::vector<const char*> metrics;
std::vector<uint8_t> config, image;
CUpti_Profiler_Host_Object* host;
CUpti_RangeProfiler_Object* profiler;
bool started;

void on_call(void*, CUpti_CallbackDomain, CUpti_CallbackId id, const void* raw) {
  const auto* call = static_cast<const CUpti_CallbackData*>(raw);
  if (call->callbackSite != CUPTI_API_ENTER) return;
  for (const char* part : {"Launch", "Memcpy", "Memset", "BeginCapture", "EndCapture"})
    if (std::strstr(call->functionName, part))
      std::fprintf(out, "call %u %u %s\n", id, call->correlationId, call->functionName);
}

void give_buffer(uint8_t** buffer, size_t* size, size_t* records) {
  *size = 1 << 20, *records = 0;
  *buffer = static_cast<uint8_t*>(std::calloc(1, *size));
}

template <class Record>
void print_record(Record record, const char* name) {
  std::fprintf(out, "record %u ", record.correlationId);
  for (size_t i = 0; i < sizeof record; ++i) std::fprintf(out, "%02x", reinterpret_cast<uint8_t*>(&record)[i]);
  std::fprintf(out, " %s\n", name);
}

void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS) {
    const auto* kernel = reinterpret_cast<CUpti_ActivityKernel9*>(record);
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) print_record(*kernel, kernel->name);
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) print_record(*reinterpret_cast<CUpti_ActivityMemcpy5*>(record), "-");
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) print_record(*reinterpret_cast<CUpti_ActivityMemset4*>(record), "-");
  }
  std::free(buffer);
}

void start_activity() {
  for (int attribute = 1; attribute < 100; ++attribute) {
    int value;
    if (!cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(attribute), 0))
      std::fprintf(out, "attribute %d %d\n", attribute, value);
  }
  char name[256];
  CHECK(cuDeviceGetName(name, sizeof name, 0));
  std::fprintf(out, "gpu %s\n", name);
  CUpti_SubscriberHandle subscriber;
  CHECK(cuptiSubscribe(&subscriber, on_call, nullptr));
  CHECK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
  CHECK(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
  for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET})
    CHECK(cuptiActivityEnable(kind));
}

void reset_image() {
  PARAMS(reset, CUpti_RangeProfiler_CounterDataImage_Initialize_Params, profiler, image.size(), image.data());
  CHECK(cuptiRangeProfilerCounterDataImageInitialize(&reset));
}

void start_profiler() {
  CUcontext context;
  CHECK(cuCtxGetCurrent(&context));
  PARAMS(initialize, CUpti_Profiler_Initialize_Params);
  CHECK(cuptiProfilerInitialize(&initialize));
  PARAMS(chip, CUpti_Device_GetChipName_Params, 0);
  CHECK(cuptiDeviceGetChipName(&chip));
  PARAMS(open, CUpti_Profiler_Host_Initialize_Params, CUPTI_PROFILER_TYPE_RANGE_PROFILER, chip.pChipName);
  CHECK(cuptiProfilerHostInitialize(&open));
  host = open.pHostObject;
  for (const char* metric : metrics) {
    PARAMS(about, CUpti_Profiler_Host_GetMetricProperties_Params, host, metric);
    CHECK(cuptiProfilerHostGetMetricProperties(&about));
    std::fprintf(out, "metric %s %d %s\n", metric, about.metricType, about.pDescription);
  }
  PARAMS(add, CUpti_Profiler_Host_ConfigAddMetrics_Params, host, metrics.data(), metrics.size());
  CHECK(cuptiProfilerHostConfigAddMetrics(&add));
  PARAMS(size, CUpti_Profiler_Host_GetConfigImageSize_Params, host);
  CHECK(cuptiProfilerHostGetConfigImageSize(&size));
  config.resize(size.configImageSize);
  PARAMS(get, CUpti_Profiler_Host_GetConfigImage_Params, host, config.size(), config.data());
  CHECK(cuptiProfilerHostGetConfigImage(&get));
  PARAMS(enable, CUpti_RangeProfiler_Enable_Params, context);
  CHECK(cuptiRangeProfilerEnable(&enable));
  profiler = enable.pRangeProfilerObject;
  PARAMS(data, CUpti_RangeProfiler_GetCounterDataSize_Params, profiler, metrics.data(), metrics.size(), 8, 8);
  CHECK(cuptiRangeProfilerGetCounterDataSize(&data));
  image.resize(data.counterDataSize);
  reset_image();
  PARAMS(set, CUpti_RangeProfiler_SetConfig_Params, profiler, config.size(), config.data(), image.size(), image.data(),
         CUPTI_AutoRange, CUPTI_KernelReplay, 8, 1, 1, 0, 1);
  CHECK(cuptiRangeProfilerSetConfig(&set));
}

void begin(const char* kind, const char* label, uint32_t device) {
  if (!profiler) return (void)std::fprintf(out, "begin %s %u %s\n", kind, device, label);
  if (device >> 24 != 2 || !std::strcmp(label, "captured")) return;
  PARAMS(start, CUpti_RangeProfiler_Start_Params, profiler);
  CHECK(cuptiRangeProfilerStart(&start));
  started = true;
}

void end(const char* kind) {
  if (!profiler) std::fprintf(out, "end %s\n", kind);
  if (!started) return;
  started = false;
  PARAMS(stop, CUpti_RangeProfiler_Stop_Params, profiler);
  CHECK(cuptiRangeProfilerStop(&stop));
  PARAMS(decode, CUpti_RangeProfiler_DecodeData_Params, profiler);
  CHECK(cuptiRangeProfilerDecodeData(&decode));
  PARAMS(info, CUpti_RangeProfiler_GetCounterDataInfo_Params, image.data(), image.size());
  CHECK(cuptiRangeProfilerGetCounterDataInfo(&info));
  std::vector<double> values(metrics.size());
  for (size_t range = 0; range < info.numTotalRanges; ++range) {
    PARAMS(evaluate, CUpti_Profiler_Host_EvaluateToGpuValues_Params, host, image.data(), image.size(), range,
           metrics.data(), metrics.size(), values.data());
    CHECK(cuptiProfilerHostEvaluateToGpuValues(&evaluate));
    std::fprintf(out, "values");
    for (double value : values) std::fprintf(out, " %.17g", value);
    std::fprintf(out, "\n");
  }
  reset_image();
}
}  // namespace

struct Space {
  char name[64];
};

extern "C" {
void kokkosp_init_library(int, uint64_t, uint32_t, void*) {
  out = std::fopen(std::getenv("RECORD_TO"), "a");
  char* list = std::getenv("RECORD_METRICS");
  if (!list) return start_activity();
  for (char* name = std::strtok(strdup(list), ","); name; name = std::strtok(nullptr, ",")) metrics.push_back(name);
  start_profiler();
}
void kokkosp_finalize_library() {
  CHECK(cuCtxSynchronize());
  if (!profiler) CHECK(cuptiActivityFlushAll(1));
  std::fflush(out);
}
void kokkosp_request_tool_settings(uint32_t, bool* global_fencing) { *global_fencing = false; }
void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t*) { begin("for", label, device); }
void kokkosp_begin_parallel_reduce(const char* label, uint32_t device, uint64_t*) { begin("reduce", label, device); }
void kokkosp_begin_parallel_scan(const char* label, uint32_t device, uint64_t*) { begin("scan", label, device); }
void kokkosp_end_parallel_for(uint64_t) { end("for"); }
void kokkosp_end_parallel_reduce(uint64_t) { end("reduce"); }
void kokkosp_end_parallel_scan(uint64_t) { end("scan"); }
void kokkosp_push_profile_region(const char* label) { begin("region", label, 0); }
void kokkosp_pop_profile_region() { end("region"); }
void kokkosp_begin_deep_copy(Space, const char*, const void*, Space, const char*, const void*, uint64_t bytes) {
  begin("copy", std::to_string(bytes).c_str(), 0);
}
void kokkosp_end_deep_copy() { end("copy"); }
}
