# For FetchContent and add_subdirectory: the static libraries weft::weft, weft::llm and weft::rwkv.
# Only those that a project links are compiled. Bazel builds everything else, and its files are the
# one source of the compiler flags and the tiers.
cmake_minimum_required(VERSION 3.18)
file(STRINGS VERSION version)
project(weft VERSION ${version} LANGUAGES CXX)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  message(STATUS "This builds the static libraries alone; scripts/install installs Weft")
else()
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL TRUE)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# A tier's code must not be inlined into code for older CPUs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(CMAKE_UNITY_BUILD OFF)

# Sets `result` to the quoted options for code generation in a Bazel file, on lines that match.
function(weft_read_flags result file line_pattern)
  file(STRINGS "${PROJECT_SOURCE_DIR}/${file}" lines REGEX "${line_pattern}")
  string(REGEX MATCHALL "\"-[DOfm][-A-Za-z0-9_=.+]*[A-Za-z0-9]\"" flags "${lines}")
  string(REPLACE "\"" "" flags "${flags}")
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

weft_read_flags(common_flags bazel/rules.bzl "^    \"-")
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O2> -fno-fast-math ${common_flags})
include_directories(. include)

# Defines a library from the sources in and under folders of src/, each with its folder's flags.
function(weft_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ALIAS" "FOLDERS;LINKS")
  add_library(${name} STATIC)
  add_library(weft::${arg_ALIAS} ALIAS ${name})
  target_include_directories(${name} SYSTEM INTERFACE include)
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  list(TRANSFORM arg_FOLDERS REPLACE ".+" "src/\\0/*.cc")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${arg_FOLDERS})
  target_sources(${name} PRIVATE ${sources})
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/BUILD.bazel")
      weft_read_flags(flags ${folder}/BUILD.bazel "\"-")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${flags}")
    endif()
  endforeach()
endfunction()

foreach(header IN ITEMS hwy/highway.h pthreadpool.h cpuinfo.h)
  string(MAKE_C_IDENTIFIER "WEFT_${header}" folder)
  find_path(${folder} ${header})
  if(NOT ${folder})
    message(FATAL_ERROR "Weft needs ${header}: install libhwy-dev, libpthreadpool-dev and "
                        "libcpuinfo-dev, or their equivalents")
  endif()
endforeach()

weft_add_library(weft ALIAS weft
  FOLDERS base quantization operators subgraph LINKS pthreadpool cpuinfo -pthread)
weft_add_library(weft_llm ALIAS llm FOLDERS files text models LINKS weft pcre2-8 utf8proc zip)
weft_add_library(weft_rwkv ALIAS rwkv FOLDERS rwkv LINKS weft_llm)

# The kernels are compiled once per tier.
set(dispatch "${PROJECT_SOURCE_DIR}/src/microkernels/dispatch.cc")
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS src/microkernels/*.cc)
list(REMOVE_ITEM kernels "${dispatch}")
target_sources(weft PRIVATE "${dispatch}")
weft_read_flags(kernel_flags src/microkernels/tiers.bzl "^ +\"-")
file(STRINGS src/microkernels/tiers.bzl tiers REGEX "^    \"[a-z0-9_]+\": ")
list(TRANSFORM tiers REPLACE "^    \"([a-z0-9_]+)\".*" "\\1")
foreach(tier IN LISTS tiers)
  weft_read_flags(tier_flags src/microkernels/tiers.bzl "^    \"${tier}\": ")
  add_library(weft_${tier} OBJECT ${kernels})
  target_compile_options(weft_${tier} PRIVATE ${tier_flags} ${kernel_flags})
  target_compile_definitions(weft_${tier} PRIVATE
    WEFT_TIER=${tier} WEFT_TIER_HEADER="src/microkernels/tiers/${tier}.h")
  target_sources(weft PRIVATE $<TARGET_OBJECTS:weft_${tier}>)
endforeach()
