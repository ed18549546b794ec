# cmake -S examples -B build/examples -DKokkos_ROOT=/path/to/kokkos && cmake --build build/examples
cmake_minimum_required(VERSION 3.16)
project(kroof_examples LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(Kokkos REQUIRED)

# Debian's Trilinos 13 gives its Kokkos target a folder of headers that does not exist.
if(Kokkos_PACKAGE_LIST AND EXISTS "${Kokkos_INCLUDE_DIRS}/Kokkos_Core.hpp")
  set_target_properties(Kokkos::kokkos PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
endif()

# This gives `kroof explain` the source lines.
add_compile_options(-g1)

add_executable(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE Kokkos::kokkos)

add_executable(findings findings/findings.cpp)
target_link_libraries(findings PRIVATE Kokkos::kokkos)

# These kernels run on the host alone.
if(NOT Kokkos_DEVICES MATCHES "CUDA|HIP|SYCL|OPENMPTARGET|OPENACC")
  find_package(Threads REQUIRED)
  add_executable(causes causes/main.cpp)
  target_link_libraries(causes PRIVATE Kokkos::kokkos Threads::Threads)
endif()
