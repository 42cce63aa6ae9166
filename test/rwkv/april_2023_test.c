/* The acceptance test of April 2023, as a C program against librwkv.so. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rwkv.h"

enum { kVocabulary = 256, kPathSize = 4096, kUnquantized = 0 };

#define CHECK(condition) Check(condition, #condition, __LINE__)

static void Check(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: failed: %s\n", line, condition);
  exit(EXIT_FAILURE);
}

static const struct Case {
  const char* source;
  uint32_t type;
  double listed_sum;
} kCases[] = {
    {"FP32", kUnquantized, 0}, {"FP16", kUnquantized, -0.005320},
    {"FP32", 2, -0.501214},    {"FP16", 2, -0.501073},
    {"FP32", 3, -1.092427},    {"FP16", 3, -1.103214},
    {"FP32", 4, -0.268956},    {"FP16", 4, -0.244590},
};

static double SumOfLogits(const float* logits) {
  double sum = 0;
  for (size_t i = 0; i < kVocabulary; ++i) sum += logits[i];
  return sum;
}

static double ExpectedSum(const char* data) {
  char path[kPathSize];
  float logits[kVocabulary];
  snprintf(path, sizeof(path), "%s/rwkv/expected-logits-4v0-660K.bin", data);
  FILE* file = fopen(path, "rb");
  CHECK(file != NULL && fread(logits, sizeof(logits), 1, file) == 1);
  fclose(file);
  return SumOfLogits(logits);
}

static double ComputedSum(const char* path) {
  struct rwkv_context* model = rwkv_init_from_file(path, 2);
  CHECK(model != NULL);
  float state[2560];
  float logits[kVocabulary];
  CHECK(rwkv_get_state_buffer_element_count(model) == sizeof(state) / sizeof(float));
  CHECK(rwkv_get_logits_buffer_element_count(model) == kVocabulary);
  CHECK(rwkv_eval(model, '"', NULL, state, logits));
  CHECK(rwkv_eval(model, 'i', state, state, logits));

  rwkv_set_print_errors(model, false);
  CHECK(!rwkv_eval(model, -1, state, state, logits));
  CHECK(!rwkv_eval(model, 'n', state, NULL, logits));
  CHECK(!rwkv_eval(model, 'n', state, state, NULL));

  CHECK(rwkv_eval(model, 'n', state, state, logits));
  rwkv_free(model);
  return SumOfLogits(logits);
}

static void CheckCase(const struct Case* test, const char* data) {
  char source[kPathSize];
  char quantized[kPathSize];
  snprintf(source, sizeof(source), "%s/rwkv/tiny-rwkv-4v0-660K-%s.bin", data, test->source);
  snprintf(quantized, sizeof(quantized), "%s/quantized.bin", getenv("TEST_TMPDIR"));
  CHECK(rwkv_quantize_model_file(source, quantized, test->type) == (test->type != kUnquantized));
  const double sum =
      ComputedSum(test->type == kUnquantized ? source : quantized) - ExpectedSum(data);
  printf("%s, type %u: %+f, listed %+f\n", test->source, test->type, sum, test->listed_sum);
  CHECK(fabs(sum) <= fabs(test->listed_sum) + 0.01);
}

/* Bazel learns of a skip only from the report. */
static void ReportSkip(void) {
  FILE* report = fopen(getenv("XML_OUTPUT_FILE"), "w");
  CHECK(report != NULL);
  fputs(
      "<testsuite><testcase name='april_2023'><skipped message='WEFT_TEST_DATA does not name the "
      "public test files'/></testcase></testsuite>\n",
      report);
  fclose(report);
}

int main(void) {
  const char* info = rwkv_get_system_info_string();
  CHECK(strncmp(info, "AVX = ", 6) == 0 && strstr(info, " | VSX = 0 | ") != NULL);

  const char* data = getenv("WEFT_TEST_DATA");
  if (data == NULL || data[0] == '\0') {
    ReportSkip();
    return EXIT_SUCCESS;
  }
  rwkv_set_print_errors(NULL, false);
  for (size_t i = 0; i < sizeof(kCases) / sizeof(kCases[0]); ++i) CheckCase(&kCases[i], data);
  return EXIT_SUCCESS;
}
