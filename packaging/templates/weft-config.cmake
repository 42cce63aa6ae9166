# Defines the shared libraries weft::weft, weft::llm and weft::rwkv, and weft::NAME_static for each.
if(TARGET weft::weft)
  return()
endif()

function(_weft_import target type file)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(weft::${target} ${type} IMPORTED)
  set_target_properties(weft::${target} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

_weft_import(weft SHARED libweft.so.@VERSION@ pthreadpool)
_weft_import(llm SHARED libweft_llm.so.@VERSION@ weft::weft)
_weft_import(rwkv SHARED librwkv.so)
_weft_import(weft_static STATIC libweft.a @libweft@)
_weft_import(llm_static STATIC libweft_llm.a weft::weft_static @libweft_llm@)
_weft_import(rwkv_static STATIC librwkv.a weft::llm_static @librwkv@)
