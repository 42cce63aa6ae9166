/* Usage: all_libraries MODEL. Checks that the libraries in one program act as one. */
#undef NDEBUG
#include <assert.h>
#include <rwkv.h>
#include <stdlib.h>
#include <string.h>
#include <weft_llm.h>

static void* Allocate(void* live, size_t alignment, size_t size) {
  __atomic_add_fetch((long*)live, 1, __ATOMIC_RELAXED);
  return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void Deallocate(void* live, void* pointer) {
  __atomic_sub_fetch((long*)live, 1, __ATOMIC_RELAXED);
  free(pointer);
}

int main(int argc, char** argv) {
  static long live = 0;
  const struct weft_allocator allocator = {&live, Allocate, Deallocate};
  assert(argc == 2 && weft_initialize(&allocator) == weft_status_success);

  weft_llm_model_t model;
  assert(weft_llm_load_model("absent.gguf", NULL, NULL, &model) == weft_status_file_unreadable);
  assert(strstr(weft_last_error(), "absent.gguf") != NULL);

  /* The model library allocates state itself, and weights through libweft. */
  weft_llm_sequence_t sequence;
  assert(weft_llm_load_model(argv[1], NULL, NULL, &model) == weft_status_success);
  const long with_model = live;
  assert(weft_llm_create_sequence(model, &sequence) == weft_status_success);
  assert(with_model > 0 && live > with_model);
  weft_llm_delete_sequence(sequence);
  weft_llm_delete_model(model);
  assert(live == 0);

  assert(strstr(rwkv_get_system_info_string(), "AVX") != NULL);
  return 0;
}
