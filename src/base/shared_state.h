#pragma once

// Marks a function that touches the library's state. libweft.so exports it as weft_internal_NAME,
// so that libweft_llm.so shares that state instead of linking a copy. Keep such functions in source
// files that hold nothing else which the model layers call.
#define WEFT_SHARED_STATE(name) asm("weft_internal_" #name) __attribute__((visibility("default")))
