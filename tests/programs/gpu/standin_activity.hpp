// The stand-in's callbacks and activity records.
#pragma once

#include <mutex>
#include <sstream>

#include "standin_driver.hpp"

constexpr uint32_t kernel_kind = 10;
// Every record is padded to this, as a later CUPTI has longer ones.
constexpr size_t record_bytes = 224;

inline struct Activity {
  std::recursive_mutex mutex;
  void (*callback)(void*, int, uint32_t, const void*);
  void (*request)(uint8_t**, size_t*, size_t*);
  void (*complete)(void*, uint32_t, uint8_t*, size_t, size_t);
  bool callbacks[2048], kinds[64];
  uint8_t* buffer;
  size_t size, used, dropped, kernels;
} activity;

API cuptiGetVersion(uint32_t* version) { return *version = setting("STANDIN_CUPTI", 130001), 0; }
API cuptiGetResultString(int, const char** name) { return *name = "CUPTI_ERROR", 0; }
API cuptiUnsubscribe(void*) { return activity.callback = nullptr, 0; }
API cuptiEnableCallback(uint32_t on, void*, int, uint32_t id) { return activity.callbacks[id] = on, 0; }
API cuptiActivityEnable(int kind) { return activity.kinds[kind] = true, injected_status(__func__); }
API cuptiActivityDisable(int kind) { return activity.kinds[kind] = false, 0; }
SUCCEEDS(cuptiActivitySetAttribute)
SUCCEEDS(cuptiActivityRegisterTimestampCallback)

API cuptiSubscribe(void** handle, decltype(activity.callback) callback, void*) {
  MAY_FAIL;
  if (activity.callback) return 39;
  return *handle = &activity, activity.callback = callback, 0;
}

API cuptiGetCallbackName(int, uint32_t id, const char** name) {
  static const auto& names = *[] {
    auto* names = new std::map<uint32_t, std::string>;
    for (const auto& event : recording().events) {
      std::istringstream words(event);
      std::string verb, function;
      uint32_t id, correlation;
      if (words >> verb >> id >> correlation >> function) names->emplace(id, function);
    }
    return names;
  }();
  return names.count(id) ? (*name = names.at(id).c_str(), 0) : 1;
}

API cuptiActivityRegisterCallbacks(decltype(activity.request) request, decltype(activity.complete) complete) {
  return activity.request = request, activity.complete = complete, 0;
}

API cuptiActivityFlushAll(uint32_t) {
  std::lock_guard lock(activity.mutex);
  if (activity.buffer) activity.complete(nullptr, 0, activity.buffer, activity.size, activity.used);
  return activity.buffer = nullptr, 0;
}

API cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, uint8_t** record) {
  *record = *record ? *record + record_bytes : buffer;
  return *record < buffer + valid ? 0 : 12;
}

API cuptiActivityGetNumDroppedRecords(void*, uint32_t, size_t* dropped) {
  return *dropped = activity.dropped, activity.dropped = 0, 0;
}

template <class T>
T& field(uint8_t* record, size_t offset) {
  return *reinterpret_cast<T*>(record + offset);
}

// A launch has the function and the grid of its record among its arguments.
inline void announce_call(uint32_t id, uint32_t correlation, const std::string& function, const Record* record) {
  int status = 0;
  uint64_t arguments[8] = {}, kept = 0;
  if (record && record->bytes[0] == kernel_kind) {
    arguments[0] = std::hash<std::string>()(record->name);
    std::memcpy(&arguments[1], &record->bytes[52], 12);
  }
  const auto word = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
  uint64_t call[9] = {0, word(function.c_str()), word(arguments), word(&status), 0, 0, 0, word(&kept), correlation};
  for (uint64_t site : {0, 1}) {
    call[0] = site;
    if (activity.callback && activity.callbacks[id]) activity.callback(nullptr, 1, id, call);
  }
}

// Delivers the GPU's own bytes, with this run's correlation id, clock, GPU and name pointer.
inline void deliver(const Record& recorded, uint32_t correlation, uint64_t shift, bool timed) {
  std::lock_guard lock(activity.mutex);
  const uint32_t kind = recorded.bytes[0];
  if (!activity.kinds[kind]) return;
  const long drop = setting("STANDIN_DROP", 0);
  if (kind == kernel_kind && drop && ++activity.kernels % drop == 0) return (void)++activity.dropped;
  if (activity.buffer && activity.used + record_bytes > activity.size) cuptiActivityFlushAll(0);
  size_t ignored;
  if (!activity.buffer) activity.request(&activity.buffer, &activity.size, &ignored), activity.used = 0;
  uint8_t* record = activity.buffer + activity.used;
  activity.used += record_bytes;
  std::memcpy(record, recorded.bytes.data(), recorded.bytes.size());
  for (size_t time : {16, 24}) field<uint64_t>(record, time) = timed ? field<uint64_t>(record, time) + shift : 0;
  field<uint32_t>(record, kind == kernel_kind ? 40 : 32) = device();
  field<uint32_t>(record, kind == kernel_kind ? 92 : 44) = correlation;
  if (kind == kernel_kind) field<const char*>(record, 104) = recorded.name.c_str();
}
