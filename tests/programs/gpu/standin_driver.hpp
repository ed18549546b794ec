// The stand-in's driver and runtime.
#pragma once

#include <unistd.h>

#include <atomic>
#include <ctime>

#include "standin.hpp"

constexpr size_t total_memory = 80UL << 30;
inline std::atomic<bool> has_context, capturing;
inline std::atomic<uint64_t> busy_until;

inline uint64_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000UL + time.tv_nsec;
}

inline size_t free_memory() { return setting("STANDIN_FREE_MIB", 76 << 10) << 20; }
inline int device() { return setting("STANDIN_DEVICE", 0); }

API cudaRuntimeGetVersion(int* version) { return *version = setting("STANDIN_RUNTIME", 13000), 0; }
API cuDriverGetVersion(int* version) { return *version = 13000, 0; }
API cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR", 0; }
API cuInit(unsigned) { return injected_status(__func__); }
API cuDeviceGetCount(int* count) { return *count = 2, 0; }
API cuDeviceGet(int* handle, int ordinal) { return *handle = ordinal, 0; }
API cuDeviceGetName(char* name, int size, int) { return std::snprintf(name, size, "%s", recording().gpu.c_str()), 0; }
API cuDeviceGetUuid_v2(char* uuid, int handle) { return std::memset(uuid, 0x11 * (handle + 1), 16), 0; }
API cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = total_memory, 0; }
API cuDeviceGetAttribute(int* value, int which, int) { return *value = recording().attributes.at(which), 0; }
API cuCtxGetCurrent(void** context) { return *context = has_context ? &has_context : nullptr, 0; }
API cuCtxGetDevice(int* handle) { return *handle = device(), has_context ? 0 : 201; }
API cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = free_memory(), *total = total_memory, 0; }
API cuMemAlloc_v2(uint64_t* address, size_t bytes) { return *address = 4096, bytes > free_memory() ? 2 : 0; }
API cuEventElapsedTime(float* milliseconds, void*, void*) { return *milliseconds = 1, 0; }

API cuDevicePrimaryCtxRetain(void** context, int) {
  MAY_FAIL;
  has_context = true;
  return cuCtxGetCurrent(context);
}

API cuCtxSynchronize() {
  if (capturing) harm("a wait for the GPU broke a stream capture");
  while (now() < busy_until) usleep(100);
  return 0;
}

#define SUCCEEDS(function) \
  API function() { return 0; }
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2)
