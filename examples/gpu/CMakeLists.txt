# Programs for scripts/check-gpu.py. They need a Kokkos with the CUDA back end.
cmake_minimum_required(VERSION 3.18)
project(kroof_gpu_examples CXX)

find_package(Kokkos REQUIRED)
kokkos_check(DEVICES CUDA)

foreach(name known_work launch_loop outside_kokkos streams)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE Kokkos::kokkos)
endforeach()
