// Views and copies of known sizes (no argument), or events of known order (`timeline LAUNCHES`).
#include <Kokkos_Core.hpp>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

namespace tools = Kokkos::Profiling;
using Array = Kokkos::View<double*, Kokkos::HostSpace>;
using Clock = std::chrono::steady_clock;

struct Region {
  explicit Region(const std::string& label) { tools::pushRegion(label); }
  ~Region() { tools::popRegion(); }
};

void nap(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

void views() {
  Array field, copy;
  {
    Region setup("setup");
    field = Array("field", 1000000);
    copy = Array("copy", 1000000);
    new Array("leak", 1000);
  }
  {
    Region solve("solve");
    for (int step = 0; step < 20; ++step) Array("temporary", 5000);
    Region factor("factor");
    Array workspace("workspace", 3000000);
  }
  Array late("late", 2000000);

  const auto start = Clock::now();
  for (int repeat = 0; repeat < 3; ++repeat) Kokkos::deep_copy(copy, field);
  std::printf("copies seconds=%.9f\n", std::chrono::duration<double>(Clock::now() - start).count());
  Kokkos::deep_copy(Kokkos::create_mirror_view(field), field);
  Kokkos::deep_copy(late, 1.0);

  Kokkos::View<double**, Kokkos::LayoutRight, Kokkos::HostSpace> matrix("matrix", 100, 10);
  Kokkos::deep_copy(Kokkos::subview(matrix, Kokkos::ALL, 0), Kokkos::subview(matrix, Kokkos::ALL, 1));
}

// What a CUDA build reports, with addresses that fault if they are read.
void device_events() {
  const auto cuda = tools::make_space_handle("Cuda"), host = tools::make_space_handle("Host");
  const auto address = [](std::uintptr_t number) { return reinterpret_cast<const void*>(number); };
  tools::deallocateData(cuda, "never allocated", address(0x100), 1 << 30);
  tools::allocateData(cuda, "on device", address(0x200), 4096);
  tools::beginDeepCopy(cuda, "on device", address(0x200), host, "mirror", address(0x300), 4096);
  tools::endDeepCopy();
  tools::deallocateData(cuda, "on device", address(0x200), 4096);
}

void system_events() {
  const std::size_t pages = 10000, size = pages * 4096;
  char* memory = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(memory, size, MADV_NOHUGEPAGE);
  {
    Region touch("touch");
    for (std::size_t page = 0; page < pages; ++page) memory[page * 4096] = 1;
  }
  {
    Region unmap("unmap");
    munmap(memory, size);
  }
  Region sleep("sleep");
  for (int repeat = 0; repeat < 20; ++repeat) nap(1);
}

void timeline(int launches) {
  uint32_t section;
  tools::createProfileSection("overlap", &section);
  {
    Region outer("outer");
    tools::startSection(section);
    Kokkos::parallel_for("nap", 1, [](int) { nap(30); });
    tools::markEvent("moment");
    for (int launch = 0; launch < launches; ++launch) Kokkos::parallel_for("tick", 1, [](int) {});
  }
  tools::stopSection(section);
  std::thread([] { Region region("\"},\\ </script> é"); }).join();
}

int main(int argc, char** argv) {
  Kokkos::initialize();
  if (argc > 2) {
    timeline(std::atoi(argv[2]));
  } else {
    views();
    device_events();
    system_events();
  }
  Kokkos::finalize();
}
