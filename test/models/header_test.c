/* weft_llm.h is strict C99, and its functions have C linkage. */
#include "weft_llm.h"

int main(void) {
  struct weft_llm_model_options options = {0};
  weft_llm_model_t model = NULL;
  if (weft_initialize(NULL) != weft_status_success) return 1;
  return weft_llm_load_model("absent", &options, NULL, &model) != weft_status_file_unreadable;
}
