# Programs for scripts/check-gpu.py. They need a Kokkos with the CUDA back end.
cmake_minimum_required(VERSION 3.18)
project(kroof_gpu_examples CXX)

find_package(Kokkos REQUIRED)
kokkos_check(DEVICES CUDA)

foreach(name known_work launch_loop outside_kokkos streams)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE Kokkos::kokkos)
endforeach()

find_package(CUDAToolkit REQUIRED)
add_executable(libraries libraries.cpp)
target_link_libraries(libraries PRIVATE Kokkos::kokkos CUDA::cublas)

# add_suite(NAME FLAG SOURCE...)
function(add_suite name flag)
  add_executable(${name} causes/main.cpp ${ARGN})
  target_compile_options(${name} PRIVATE ${flag})
  target_link_libraries(${name} PRIVATE Kokkos::kokkos)
endfunction()

file(GLOB cases causes/*.cpp)
add_suite(causes -lineinfo ${cases})
add_suite(causes-G -G causes/unoptimised.cpp)
add_suite(causes-DKOKKOS_ENABLE_DEBUG_BOUNDS_CHECK "-lineinfo;-DKOKKOS_ENABLE_DEBUG_BOUNDS_CHECK" causes/unoptimised.cpp)
