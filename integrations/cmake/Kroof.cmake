# Adds a test that fails when a program's kernels run more instructions than in a baseline.
#
#   kroof_add_test(NAME name COMMAND target-or-program [argument...]
#                  [BASELINE folder] [FAIL_ABOVE percent] [THREADS count] [WORKING_DIRECTORY folder])
#
# Building the target <name>_baseline records the baseline. BASELINE is relative to the current source
# folder, and is kroof-baselines/<name> by default. FAIL_ABOVE is 1 and THREADS is 1 by default.
# KROOF_EXECUTABLE names the command, if it is not on the PATH.
#
# The test and that target run this same file as a script.

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  file(GLOB recorded "${BASELINE}/profile*.json")
  if(NOT RECORD AND NOT recorded)
    message(FATAL_ERROR "There is no baseline in ${BASELINE}. Build the target ${NAME}_baseline to record it.")
  endif()

  file(REMOVE_RECURSE "${OUTPUT}")
  set(ENV{KROOF_ROOFLINE_EXACT} 1)
  set(ENV{KROOF_ROOFLINE_SOURCE} instructions)
  set(ENV{OMP_NUM_THREADS} "${THREADS}")
  set(ENV{KOKKOS_NUM_THREADS} "${THREADS}")
  execute_process(COMMAND "${KROOF}" run -c roofline -o "${OUTPUT}" -- ${PROGRAM}
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  file(GLOB profiles "${OUTPUT}/profile*.json")
  if(NOT status EQUAL 0 OR NOT profiles)
    message("${log}")
    message(FATAL_ERROR "The program failed or left no profile (status: ${status}).")
  endif()

  if(RECORD)
    if(recorded)
      file(REMOVE ${recorded})
    endif()
    file(COPY ${profiles} DESTINATION "${BASELINE}")
    message(STATUS "Recorded the baseline in ${BASELINE}")
  else()
    execute_process(COMMAND "${KROOF}" diff --by instructions --fail-above "${FAIL_ABOVE}" "${BASELINE}" "${OUTPUT}"
                    RESULT_VARIABLE status)
    if(status EQUAL 1)
      message(FATAL_ERROR "If that work is meant, build the target ${NAME}_baseline to accept it.")
    elseif(NOT status EQUAL 0)
      message(FATAL_ERROR "The runs could not be compared.")
    endif()
  endif()
  return()
endif()

find_program(KROOF_EXECUTABLE kroof DOC "The kroof command")
set_property(GLOBAL PROPERTY KROOF_SCRIPT "${CMAKE_CURRENT_LIST_FILE}")

function(kroof_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;BASELINE;FAIL_ABOVE;THREADS;WORKING_DIRECTORY" COMMAND)
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write kroof_add_test(NAME name COMMAND target-or-program [argument...]).")
  endif()
  if(NOT KROOF_EXECUTABLE)
    message(FATAL_ERROR "kroof was not found. Put it on the PATH, or set KROOF_EXECUTABLE.")
  endif()
  set(options BASELINE FAIL_ABOVE THREADS WORKING_DIRECTORY)
  set(defaults "kroof-baselines/${arg_NAME}" 1 1 "${CMAKE_CURRENT_BINARY_DIR}")
  foreach(option IN LISTS options)
    list(POP_FRONT defaults default)
    if(NOT DEFINED arg_${option})
      set(arg_${option} "${default}")
    endif()
  endforeach()
  get_filename_component(baseline "${arg_BASELINE}" ABSOLUTE)

  # A target that follows a launcher is written as $<TARGET_FILE:target>.
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  list(PREPEND arg_COMMAND "${program}")
  list(JOIN arg_COMMAND "$<SEMICOLON>" command)

  get_property(script GLOBAL PROPERTY KROOF_SCRIPT)
  set(run "${CMAKE_COMMAND}" "-DKROOF=${KROOF_EXECUTABLE}" "-DNAME=${arg_NAME}" "-DPROGRAM=${command}"
          "-DBASELINE=${baseline}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/kroof-output/${arg_NAME}"
          "-DFAIL_ABOVE=${arg_FAIL_ABOVE}" "-DTHREADS=${arg_THREADS}")
  add_test(NAME "${arg_NAME}" COMMAND ${run} -P "${script}" WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}")
  set_tests_properties("${arg_NAME}" PROPERTIES LABELS kroof PROCESSORS "${arg_THREADS}")
  add_custom_target("${arg_NAME}_baseline" COMMAND ${run} -DRECORD=ON -P "${script}"
                    WORKING_DIRECTORY "${arg_WORKING_DIRECTORY}" VERBATIM)
endfunction()
