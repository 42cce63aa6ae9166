/* Weft: operators, subgraphs and runtimes for CPU inference.
 *
 * These conventions hold for every function that does not say otherwise.
 *
 * Errors     Every call validates its arguments and returns a status. After a failure,
 *            weft_last_error() names the cause and the call has changed nothing. The statuses:
 *              invalid_parameter      a null pointer; an unknown id, flag or enumerator; a shape,
 *                                     type or index that breaks what the function states
 *              unsupported_parameter  a type or rank that the operator does not implement
 *              invalid_state          a call out of order, such as a run before a setup
 *              uninitialized          a call that needs memory or kernels, before weft_initialize
 *              out_of_memory          from calls that create, define, reshape, convert or print
 * Ownership  What a call creates is the caller's, until the matching delete or release, which
 *            accept null. Arrays and structures of parameters are copied. The buffers of a setup
 *            stay the caller's, and must be valid whenever the operator or runtime runs.
 * Buffers    Tensors are row-major. Buffers need no padding and only the alignment of their element
 *            type. Strides count elements. Outputs must not overlap inputs, except where a function
 *            says "in place". A buffer without elements may be null.
 * Threads    An operator, subgraph or runtime serves one thread at a time. Different objects,
 *            packed weights, and functions that take no object may be used concurrently. A null
 *            pool means the calling thread alone. Calls that share a pool take turns, so a task
 *            that the caller itself runs on a pool must not pass that pool to Weft.
 * Results    On one instruction-set tier, results do not depend on the thread count, on the other
 *            rows of a batch, on fusion or, but for unmasked attention, on how tokens are chunked.
 *            Arithmetic rounds to nearest and flushes subnormals; the caller's floating-point mode
 *            is left as it was.
 * Flags      A `flags` argument is 0 unless the function lists flags.
 */
#ifndef WEFT_H_
#define WEFT_H_

#include <pthreadpool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Library ------------------------------------------------------------------------------- */

enum weft_status {
  weft_status_success = 0,
  weft_status_uninitialized = 1,
  weft_status_invalid_parameter = 2,
  weft_status_invalid_state = 3,
  weft_status_unsupported_parameter = 4,
  weft_status_unsupported_hardware = 5,
  weft_status_out_of_memory = 6,
  weft_status_reallocation_required = 7,
  /* From weft_llm.h only. */
  weft_status_file_unreadable = 100, /* missing, or refused by the system */
  weft_status_file_invalid = 101,    /* cut, damaged or of another kind */
  weft_status_not_finite = 102,      /* a model computed NaN or infinity */
  weft_status_cancelled = 103        /* by weft_llm_cancel */
};

struct weft_allocator {
  void* context;
  /* Returns null on failure. `alignment` is a power of two. */
  void* (*aligned_allocate)(void* context, size_t alignment, size_t size);
  void (*aligned_deallocate)(void* context, void* pointer);
};

/* Chooses the instruction-set tier and the allocator. Null means malloc, and huge pages for large
 * buffers. May be called again and from any thread; naming an allocator other than the one in use
 * is an invalid-state error. The environment variable WEFT_ISA caps the tier. */
enum weft_status weft_initialize(const struct weft_allocator* allocator);

/* The message of the calling thread's last failure, valid until its next one. */
const char* weft_last_error(void);

/* The name of the chosen tier, or null before weft_initialize. */
const char* weft_get_isa(void);

/* A good size for a thread pool: the physical cores that affinity and CPU quotas allow. */
size_t weft_get_default_thread_count(void);

/* ---- Data types and weights ---------------------------------------------------------------- */

enum weft_datatype {
  weft_datatype_invalid = 0,
  weft_datatype_fp32 = 1,
  weft_datatype_fp16 = 2,
  weft_datatype_bf16 = 3,
  weft_datatype_int32 = 4,
  weft_datatype_sequence = 5, /* struct weft_sequence */
  weft_datatype_pointer = 6,  /* void*, in a table of state */
  weft_datatype_int8 = 7,     /* KV caches only */
  weft_datatype_uint8 = 8,    /* bytes, such as quantized rows and NUQ streams */
  /* Weights only, in GGUF's block layouts. Blocks hold 32 values, or 256 for qN_k and iq4_xs. */
  weft_datatype_q4_0 = 32,
  weft_datatype_q4_1 = 33,
  weft_datatype_q5_0 = 34,
  weft_datatype_q5_1 = 35,
  weft_datatype_q8_0 = 36,
  weft_datatype_q4_k = 37,
  weft_datatype_q6_k = 38,
  weft_datatype_q2_k = 40,
  weft_datatype_q3_k = 41,
  weft_datatype_q5_k = 42,
  weft_datatype_iq4_nl = 43,
  weft_datatype_iq4_xs = 44,
  weft_datatype_mxfp4 = 45,
  /* Weights only. A block is a bf16 scale, then one group of a NUQ stream. Rows have any length:
   * the last block may be cut short, to 16 bytes of indices for every 32 values begun. */
  weft_datatype_nuq = 39
};

/* A short lower-case name such as "f16" or "q4_0"; "invalid" for an unknown type. */
const char* weft_get_datatype_name(enum weft_datatype datatype);

/* The weight type (f32, f16, bf16 or a block type) of that name, in either case. The name of a
 * mixture, such as "q4_k_m", stands for its main type. */
enum weft_status weft_find_weight_datatype(const char* name, enum weft_datatype* datatype_out);

/* How many values one block of a weight type holds, and in how many bytes. */
enum weft_status weft_get_datatype_block(enum weft_datatype datatype, size_t* values_out,
                                         size_t* bytes_out);

/* The bytes in a row of `count` values. But for nuq, a row is a whole number of blocks. */
enum weft_status weft_get_row_size(enum weft_datatype datatype, size_t count, size_t* bytes_out);

/* Converts a row of `count` values between weight types. The buffers need no alignment at all.
 * Fails, with `output` unspecified, on a value that the output type cannot hold: one that is too
 * large or, for a block type, not finite. */
enum weft_status weft_convert_values(enum weft_datatype input_type, enum weft_datatype output_type,
                                     size_t count, const void* input, void* output,
                                     pthreadpool_t pool);

/* An immutable matrix in the layout of the chosen tier. Operators, subgraphs and runtimes hold
 * their own references, so the caller may release its one at any time. */
typedef struct weft_weights* weft_weights_t;

/* The source is [input_channels, output_channels]. Float source types only. */
#define WEFT_FLAG_TRANSPOSE_WEIGHTS 0x1u

/* Copies `data`, [output_channels, input_channels] of `source_type` at any alignment, converting it
 * row by row as weft_convert_values does if `packed_type` differs. */
enum weft_status weft_pack_weights(enum weft_datatype source_type, enum weft_datatype packed_type,
                                   size_t output_channels, size_t input_channels, const void* data,
                                   uint32_t flags, pthreadpool_t pool, weft_weights_t* weights_out);
/* The creator holds one reference. Releasing the last one frees the weights. */
enum weft_status weft_retain_weights(weft_weights_t weights);
enum weft_status weft_release_weights(weft_weights_t weights);

/* ---- Operators -----------------------------------------------------------------------------
 *
 * Create an operator, reshape it, set it up with buffers, then run it any number of times. A
 * reshape needs a new setup. Running allocates nothing, nor does a reshape to sizes already seen.
 * A run uses at most as many threads as the pool of the last reshape had.
 *
 * `datatype` is that of every `void*` tensor: fp32 or fp16 unless stated. Arithmetic is in f32
 * either way, and an fp16 output is rounded once. "Any type" is fp32, fp16, bf16, int32 or uint8.
 *
 * Each weft_define_X adds the same computation to a subgraph, with the same bits as a result. In a
 * node, "rows" stands for any number of leading axes, and each float operand may be fp32 or fp16
 * whatever the others are. A negative axis counts from the end. */

typedef struct weft_operator* weft_operator_t;

/* Checks indices and sequences first; if they are rejected, nothing has been written. */
enum weft_status weft_run_operator(weft_operator_t op, pthreadpool_t pool);
enum weft_status weft_delete_operator(weft_operator_t op);

/* ---- Subgraphs -----------------------------------------------------------------------------
 *
 * Define values, then nodes in the order of execution. A node infers the shapes of its outputs, so
 * those may be defined with no dimensions. */

typedef struct weft_subgraph* weft_subgraph_t;

#define WEFT_MAX_TENSOR_DIMS 6
#define WEFT_MAX_NODE_INPUTS 16
#define WEFT_MAX_NODE_OUTPUTS 8
#define WEFT_INVALID_VALUE_ID UINT32_MAX /* no external id, or an optional input left out */
#define WEFT_VALUE_FLAG_EXTERNAL_INPUT 0x1u
#define WEFT_VALUE_FLAG_EXTERNAL_OUTPUT 0x2u

/* Reserves the ids below `external_value_ids` (at most 2^20) for external values. */
enum weft_status weft_create_subgraph(uint32_t external_value_ids, uint32_t flags,
                                      weft_subgraph_t* subgraph_out);
enum weft_status weft_delete_subgraph(weft_subgraph_t subgraph);

/* Defines a static value (`data` is copied), an external one (a reserved `external_id` and one of
 * the two flags), or an internal one (no data and no flag). Any value may take a reserved id. */
enum weft_status weft_define_tensor_value(weft_subgraph_t subgraph, enum weft_datatype datatype,
                                          size_t num_dims, const size_t* dims, const void* data,
                                          uint32_t external_id, uint32_t flags, uint32_t* id_out);

/* A value's type, and its shape as defined or as its node inferred it. `dims` has room for
 * WEFT_MAX_TENSOR_DIMS. */
enum weft_status weft_get_value_info(weft_subgraph_t subgraph, uint32_t id,
                                     enum weft_datatype* datatype_out, size_t* num_dims,
                                     size_t* dims);

/* Turns an internal value into an external output. Its id serves as the external id. */
enum weft_status weft_mark_external_output(weft_subgraph_t subgraph, uint32_t id);

/* ---- Runtimes ------------------------------------------------------------------------------ */

typedef struct weft_runtime* weft_runtime_t;

struct weft_external_value {
  uint32_t id;
  void* data;
};

/* Run each node as it was defined. */
#define WEFT_FLAG_NO_FUSION 0x2u
/* Time each node, for weft_get_node_info. */
#define WEFT_FLAG_PROFILE 0x20u

/* Takes the two flags above. The runtime starts with the shapes of the definitions, shares the
 * subgraph's weights and static values, and does not need the subgraph afterwards. The pool must
 * outlive it, and gives it at most as many threads as it has now. Several threads may create
 * runtimes from one subgraph, and run them, at once.
 * Fails if no node produces one of the external outputs. */
enum weft_status weft_create_runtime(weft_subgraph_t subgraph, pthreadpool_t pool, uint32_t flags,
                                     weft_runtime_t* runtime_out);
enum weft_status weft_delete_runtime(weft_runtime_t runtime);

/* Memory for the internal values of runtimes, as large as the most that one of them needs. Together
 * with its runtimes, it serves one thread at a time. They hold their own references, so the caller
 * may release its one at any time. */
typedef struct weft_workspace* weft_workspace_t;

enum weft_status weft_create_workspace(weft_workspace_t* workspace_out);
enum weft_status weft_release_workspace(weft_workspace_t workspace);

/* As weft_create_runtime, which a null `workspace` amounts to. The runtime stays set up when
 * another one grows the workspace. */
enum weft_status weft_create_runtime_in_workspace(weft_subgraph_t subgraph,
                                                  weft_workspace_t workspace, pthreadpool_t pool,
                                                  uint32_t flags, weft_runtime_t* runtime_out);

/* Gives an external input a shape. Follow with weft_reshape_runtime and weft_setup_runtime. */
enum weft_status weft_reshape_external_value(weft_runtime_t runtime, uint32_t external_id,
                                             size_t num_dims, const size_t* dims);

/* Infers all shapes. Allocates only when a value outgrows every size that it has had. */
enum weft_status weft_reshape_runtime(weft_runtime_t runtime);

/* `dims` has room for WEFT_MAX_TENSOR_DIMS. An output's shape is unknown, which is an invalid-state
 * error, between a change to an input's shape and weft_reshape_runtime. */
enum weft_status weft_get_external_value_shape(weft_runtime_t runtime, uint32_t external_id,
                                               size_t* num_dims, size_t* dims);

/* Binds every external value to a buffer. Buffers are read when the runtime is invoked. */
enum weft_status weft_setup_runtime(weft_runtime_t runtime, size_t num_external_values,
                                    const struct weft_external_value* external_values);

/* Checks all external indices and sequences, then runs. Allocates nothing. */
enum weft_status weft_invoke_runtime(weft_runtime_t runtime);

/* ---- Looking inside a runtime -------------------------------------------------------------- */

struct weft_runtime_info {
  size_t num_nodes;       /* after fusion */
  size_t arena_bytes;     /* for internal values and scratch, at the largest shapes so far */
  size_t workspace_bytes; /* held for this runtime and any others of its workspace */
};

enum weft_status weft_get_runtime_info(weft_runtime_t runtime, struct weft_runtime_info* info_out);

struct weft_node_info {
  const char* name;  /* such as "fully_connected"; valid until the runtime is deleted */
  char kernels[128]; /* the tier, then what the node chose, such as "avx2 q4_0*int8" */
  size_t tasks;      /* that threads can share, in its widest phase at the current shapes */
  /* With WEFT_FLAG_PROFILE, sums over the invokes since the last reset; otherwise 0. */
  uint64_t nanoseconds;      /* from the end of the node before it to its own end */
  uint64_t idle_nanoseconds; /* the part of that which the average thread spent waiting */
  uint64_t operations;       /* a multiply-add counts as two */
  uint64_t bytes;            /* of weights, state and operands, each counted once */
};

/* `index` counts the nodes after fusion, in the order of execution. */
enum weft_status weft_get_node_info(weft_runtime_t runtime, size_t index,
                                    struct weft_node_info* info_out);
enum weft_status weft_reset_runtime_profile(weft_runtime_t runtime);

/* These write a graph in Graphviz's DOT language, with a terminator, and set `size_out` to the size
 * of both. If that exceeds `capacity`, they write nothing and return
 * weft_status_reallocation_required. A runtime shows its fused nodes and current shapes. */
enum weft_status weft_print_subgraph(weft_subgraph_t subgraph, size_t capacity, char* text,
                                     size_t* size_out);
enum weft_status weft_print_runtime(weft_runtime_t runtime, size_t capacity, char* text,
                                    size_t* size_out);

/* ---- Fully connected -----------------------------------------------------------------------
 *
 * output [rows, output_channels] = clamp(input [rows, input_channels] x weights' + bias).
 * Against block-type weights, activations are rounded to int8 in blocks of 32, or of 256 for q2_k
 * to q5_k and iq4_xs, and the centres of nuq weights to multiples of 1 / 64 of their scale. */

/* Keep activations in f32, and centres exact. */
#define WEFT_FLAG_PRECISE 0x4u

/* `bias` is null or [output_channels], and is copied. Use -INFINITY and INFINITY for no clamp. */
enum weft_status weft_create_fully_connected(enum weft_datatype datatype, size_t input_stride,
                                             size_t output_stride, weft_weights_t weights,
                                             const float* bias, float output_min, float output_max,
                                             uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_fully_connected(weft_operator_t op, size_t rows, pthreadpool_t pool);
enum weft_status weft_setup_fully_connected(weft_operator_t op, const void* input, void* output);
/* `bias_id` is optional. */
enum weft_status weft_define_fully_connected(weft_subgraph_t subgraph, float output_min,
                                             float output_max, uint32_t input_id,
                                             weft_weights_t weights, uint32_t bias_id,
                                             uint32_t output_id, uint32_t flags);

/* ---- Mixture of experts --------------------------------------------------------------------
 *
 * A fully connected layer that multiplies each row by the `active` matrices that int32 `indices`
 * [rows, active] choose. The rows of one expert are multiplied together. The input is
 * [rows, input_channels], or [rows, active, input_channels] with a row for each choice. `bias` is
 * optional and f32 [num_experts, output_channels].
 *
 * The output is [rows, active, output_channels]. With the optional f32 `mixture` [rows, active], it
 * is [rows, output_channels]: the results times those factors, added in the order of `indices`.
 *
 * An external index out of range is an error at run or invoke; a computed one gives zeros.
 * `experts` have one type and shape. Takes WEFT_FLAG_PRECISE. */

enum weft_status weft_create_experts(enum weft_datatype datatype, size_t num_experts,
                                     const weft_weights_t* experts, uint32_t flags,
                                     weft_operator_t* op_out);
/* `inputs_per_row` is 1 or `active`. `mixed` is nonzero if setup will pass a mixture. */
enum weft_status weft_reshape_experts(weft_operator_t op, size_t rows, size_t active,
                                      size_t inputs_per_row, int mixed, pthreadpool_t pool);
enum weft_status weft_setup_experts(weft_operator_t op, const void* input, const int32_t* indices,
                                    const float* bias, const float* mixture, void* output);
enum weft_status weft_define_experts(weft_subgraph_t subgraph, size_t num_experts,
                                     const weft_weights_t* experts, uint32_t input_id,
                                     uint32_t indices_id, uint32_t bias_id, uint32_t mixture_id,
                                     uint32_t output_id, uint32_t flags);

/* ---- Batch matrix multiply -----------------------------------------------------------------
 *
 * output [batch..., m, n] = a [batch..., m, k] x b [batch..., k, n], for a `b` that is known only
 * at run time. The batch axes, of which there may be none, broadcast as in NumPy. */

/* `b` is [batch..., n, k]. */
#define WEFT_FLAG_TRANSPOSE_B 0x80u

enum weft_status weft_create_batch_matrix_multiply(enum weft_datatype datatype, uint32_t flags,
                                                   weft_operator_t* op_out);
enum weft_status weft_reshape_batch_matrix_multiply(weft_operator_t op, size_t num_batch_dims,
                                                    const size_t* batch_dims_a,
                                                    const size_t* batch_dims_b, size_t m, size_t k,
                                                    size_t n, pthreadpool_t pool);
enum weft_status weft_setup_batch_matrix_multiply(weft_operator_t op, const void* a, const void* b,
                                                  void* output);
enum weft_status weft_define_batch_matrix_multiply(weft_subgraph_t subgraph, uint32_t a_id,
                                                   uint32_t b_id, uint32_t output_id,
                                                   uint32_t flags);

/* ---- Gather and embedding ------------------------------------------------------------------
 *
 * output [count, channels] holds the rows that int32 indices [count] name. In a node the indices
 * may have any shape. An external or static index out of range is an error at run or invoke; one
 * that a node computed gives zeros. */

/* From a tensor [rows, channels] of any type. In a node, any number of axes may follow `rows`. */
enum weft_status weft_create_gather(enum weft_datatype datatype, uint32_t flags,
                                    weft_operator_t* op_out);
enum weft_status weft_reshape_gather(weft_operator_t op, size_t rows, size_t channels, size_t count,
                                     pthreadpool_t pool);
enum weft_status weft_setup_gather(weft_operator_t op, const void* input, const int32_t* indices,
                                   void* output);
enum weft_status weft_define_gather(weft_subgraph_t subgraph, uint32_t input_id,
                                    uint32_t indices_id, uint32_t output_id, uint32_t flags);

/* From packed weights, which a fully connected layer may share. */
enum weft_status weft_create_embedding(enum weft_datatype datatype, weft_weights_t weights,
                                       uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_embedding(weft_operator_t op, size_t count, pthreadpool_t pool);
enum weft_status weft_setup_embedding(weft_operator_t op, const int32_t* indices, void* output);
enum weft_status weft_define_embedding(weft_subgraph_t subgraph, weft_weights_t weights,
                                       uint32_t indices_id, uint32_t output_id, uint32_t flags);

/* ---- Shapes --------------------------------------------------------------------------------
 *
 * On any type, which the output shares. A node that is called a view copies nothing, unless one of
 * its outputs is external. */

#define WEFT_MAX_SPLIT_OUTPUTS WEFT_MAX_NODE_OUTPUTS

/* Cuts input [rows, sum of channels] into outputs [rows, channels[i]]. A view. */
enum weft_status weft_create_split(enum weft_datatype datatype, size_t num_outputs,
                                   const size_t* channels, uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_split(weft_operator_t op, size_t rows, pthreadpool_t pool);
enum weft_status weft_setup_split(weft_operator_t op, const void* input, void* const* outputs);
enum weft_status weft_define_split(weft_subgraph_t subgraph, size_t num_outputs,
                                   const size_t* channels, uint32_t input_id,
                                   const uint32_t* output_ids, uint32_t flags);

/* One of `dims` may be 0, and is then inferred from the input's size. A view, unless the input is
 * a view that was cut along its last axis. */
enum weft_status weft_define_static_reshape(weft_subgraph_t subgraph, size_t num_dims,
                                            const size_t* dims, uint32_t input_id,
                                            uint32_t output_id, uint32_t flags);

/* Takes sizes[i] indices of axis i from offsets[i] on. A negative offset counts from the end, and a
 * size of 0 reaches to the end. A view if the axes before the last are, in order: any number of
 * size 1, one of any size, and any number with an offset and a size of 0. */
enum weft_status weft_create_slice(enum weft_datatype datatype, size_t num_dims,
                                   const int64_t* offsets, const size_t* sizes, uint32_t flags,
                                   weft_operator_t* op_out);
enum weft_status weft_reshape_slice(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                    pthreadpool_t pool);
enum weft_status weft_setup_slice(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_static_slice(weft_subgraph_t subgraph, size_t num_dims,
                                          const int64_t* offsets, const size_t* sizes,
                                          uint32_t input_id, uint32_t output_id, uint32_t flags);

/* Axis i of the output is axis permutation[i] of the input. A view if no axis moves. */
enum weft_status weft_create_transpose(enum weft_datatype datatype, size_t num_dims,
                                       const size_t* permutation, uint32_t flags,
                                       weft_operator_t* op_out);
enum weft_status weft_reshape_transpose(weft_operator_t op, size_t num_dims,
                                        const size_t* input_dims, pthreadpool_t pool);
enum weft_status weft_setup_transpose(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_static_transpose(weft_subgraph_t subgraph, size_t num_dims,
                                              const size_t* permutation, uint32_t input_id,
                                              uint32_t output_id, uint32_t flags);

/* Joins 1 to WEFT_MAX_NODE_INPUTS inputs, whose other axes agree. A view of a single input. */
enum weft_status weft_create_concatenate(enum weft_datatype datatype, int32_t axis,
                                         size_t num_inputs, uint32_t flags,
                                         weft_operator_t* op_out);
/* `input_dims` is [num_inputs, num_dims]. */
enum weft_status weft_reshape_concatenate(weft_operator_t op, size_t num_dims,
                                          const size_t* input_dims, pthreadpool_t pool);
enum weft_status weft_setup_concatenate(weft_operator_t op, const void* const* inputs,
                                        void* output);
enum weft_status weft_define_concatenate(weft_subgraph_t subgraph, int32_t axis, size_t num_inputs,
                                         const uint32_t* input_ids, uint32_t output_id,
                                         uint32_t flags);

/* Surrounds each axis with `padding_value`, which an integer type must hold exactly. A view if all
 * paddings are 0. */
enum weft_status weft_create_constant_pad(enum weft_datatype datatype, size_t num_dims,
                                          const size_t* pre_paddings, const size_t* post_paddings,
                                          float padding_value, uint32_t flags,
                                          weft_operator_t* op_out);
enum weft_status weft_reshape_constant_pad(weft_operator_t op, size_t num_dims,
                                           const size_t* input_dims, pthreadpool_t pool);
enum weft_status weft_setup_constant_pad(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_static_constant_pad(weft_subgraph_t subgraph, size_t num_dims,
                                                 const size_t* pre_paddings,
                                                 const size_t* post_paddings, float padding_value,
                                                 uint32_t input_id, uint32_t output_id,
                                                 uint32_t flags);

/* ---- Conversion and quantization ----------------------------------------------------------- */

/* Among fp32, fp16 and bf16, on [rows, channels]. Rounds to nearest even, keeps subnormals and NaN,
 * and overflows to infinity. A view between equal types. */
enum weft_status weft_create_convert(enum weft_datatype input_type, enum weft_datatype output_type,
                                     uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_convert(weft_operator_t op, size_t rows, size_t channels,
                                      size_t input_stride, size_t output_stride,
                                      pthreadpool_t pool);
enum weft_status weft_setup_convert(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_convert(weft_subgraph_t subgraph, uint32_t input_id,
                                     uint32_t output_id, uint32_t flags);

/* Encodes input [rows, channels] in a weight type as weft_convert_values does, giving uint8
 * [rows, weft_get_row_size(weight_type, channels)]. A block with a value that the type cannot hold
 * is filled with the byte 0xff, and decodes to values that are not finite. */
enum weft_status weft_create_quantize(enum weft_datatype datatype, enum weft_datatype weight_type,
                                      uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_quantize(weft_operator_t op, size_t rows, size_t channels,
                                       pthreadpool_t pool);
enum weft_status weft_setup_quantize(weft_operator_t op, const void* input, uint8_t* output);
enum weft_status weft_define_quantize(weft_subgraph_t subgraph, enum weft_datatype weight_type,
                                      uint32_t input_id, uint32_t output_id, uint32_t flags);

/* Decodes such rows of bytes to [rows, channels]. */
enum weft_status weft_create_dequantize(enum weft_datatype datatype, enum weft_datatype weight_type,
                                        size_t channels, uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_dequantize(weft_operator_t op, size_t rows, pthreadpool_t pool);
enum weft_status weft_setup_dequantize(weft_operator_t op, const uint8_t* input, void* output);
enum weft_status weft_define_dequantize(weft_subgraph_t subgraph, enum weft_datatype weight_type,
                                        size_t channels, uint32_t input_id, uint32_t output_id,
                                        uint32_t flags);

/* ---- Elementwise ---------------------------------------------------------------------------
 *
 * Operators may run in place on an input that has the output's shape.
 *
 * Beside each function stands its largest error in f32, in units in the last place (ulps), for
 * arguments of any size. Results below 2^-102 (2^-95 for SiLU) have the absolute error of that
 * bound, and subnormal arguments count as 0. Every function reaches its limits at infinity, gives
 * NaN outside its domain, and passes NaN on. */

enum weft_unary_operator {
  weft_unary_negate = 0,                  /* 0 */
  weft_unary_square = 1,                  /* 0.5 */
  weft_unary_exp = 2,                     /* 1.5 */
  weft_unary_tanh = 3,                    /* 3 */
  weft_unary_sigmoid = 4,                 /* 3 */
  weft_unary_silu = 5,                    /* 4 */
  weft_unary_gelu_tanh = 6,               /* 4, of max(|y|, 1/8); GPT-2's approximation */
  weft_unary_relu = 7,                    /* 0 */
  weft_unary_relu_squared = 8,            /* 0.5 */
  weft_unary_abs = 9,                     /* 0 */
  weft_unary_square_root = 10,            /* 0.5 */
  weft_unary_reciprocal_square_root = 11, /* 1.5 */
  weft_unary_log = 12,                    /* 1.5 */
  weft_unary_sine = 13,                   /* 2.5 */
  weft_unary_cosine = 14,                 /* 2.5 */
  weft_unary_gelu = 15,                   /* 5, of max(|y|, 1/8); x (1 + erf(x / sqrt 2)) / 2 */
  weft_unary_softplus = 16                /* 3; log(1 + exp x) */
};

/* On [rows, channels]. */
enum weft_status weft_create_unary(enum weft_datatype datatype, enum weft_unary_operator function,
                                   uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_unary(weft_operator_t op, size_t rows, size_t channels,
                                    size_t input_stride, size_t output_stride, pthreadpool_t pool);
enum weft_status weft_setup_unary(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_unary(weft_subgraph_t subgraph, enum weft_unary_operator function,
                                   uint32_t input_id, uint32_t output_id, uint32_t flags);

/* Limits [rows, channels] to a range that is not empty. Exact. */
enum weft_status weft_create_clamp(enum weft_datatype datatype, float output_min, float output_max,
                                   uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_clamp(weft_operator_t op, size_t rows, size_t channels,
                                    size_t input_stride, size_t output_stride, pthreadpool_t pool);
enum weft_status weft_setup_clamp(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_clamp(weft_subgraph_t subgraph, float output_min, float output_max,
                                   uint32_t input_id, uint32_t output_id, uint32_t flags);

enum weft_binary_operator {
  weft_binary_add = 0,                /* 0.5 */
  weft_binary_subtract = 1,           /* 0.5 */
  weft_binary_multiply = 2,           /* 0.5 */
  weft_binary_divide = 3,             /* 0.5 */
  weft_binary_minimum = 4,            /* 0 */
  weft_binary_maximum = 5,            /* 0 */
  weft_binary_squared_difference = 6, /* 2.5 */
  weft_binary_pow = 7                 /* 1; as in C, pow(NaN, 0) and pow(1, NaN) are 1 */
};

/* Shapes broadcast as in NumPy. */
enum weft_status weft_create_binary(enum weft_datatype datatype, enum weft_binary_operator function,
                                    uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_binary(weft_operator_t op, size_t num_a_dims, const size_t* a_dims,
                                     size_t num_b_dims, const size_t* b_dims, pthreadpool_t pool);
enum weft_status weft_setup_binary(weft_operator_t op, const void* a, const void* b, void* output);
enum weft_status weft_define_binary(weft_subgraph_t subgraph, enum weft_binary_operator function,
                                    uint32_t a_id, uint32_t b_id, uint32_t output_id,
                                    uint32_t flags);

/* ---- Norms and softmax ---------------------------------------------------------------------
 *
 * Along the last axis of [rows, channels], which must not be empty. */

enum weft_norm {
  weft_norm_layer = 0, /* (x - mean) / sqrt(variance + epsilon); with groups, a group norm */
  weft_norm_rms = 1,   /* x / sqrt(mean of squares + epsilon) */
  weft_norm_l2 = 2     /* x / max(length, epsilon) */
};

/* Normalizes each of `groups` equal parts of a row, then multiplies by `scale` and adds `bias`,
 * both optional and [channels]. May run in place. */
enum weft_status weft_create_norm(enum weft_datatype datatype, enum weft_norm norm, size_t groups,
                                  float epsilon, uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_norm(weft_operator_t op, size_t rows, size_t channels,
                                   size_t input_stride, size_t output_stride, pthreadpool_t pool);
enum weft_status weft_setup_norm(weft_operator_t op, const void* input, const float* scale,
                                 const float* bias, void* output);
enum weft_status weft_define_norm(weft_subgraph_t subgraph, enum weft_norm norm, size_t groups,
                                  float epsilon, uint32_t input_id, uint32_t scale_id,
                                  uint32_t bias_id, uint32_t output_id, uint32_t flags);

/* exp(x) over its sum along the row. One NaN spoils its whole row. May run in place. */
enum weft_status weft_create_softmax(enum weft_datatype datatype, uint32_t flags,
                                     weft_operator_t* op_out);
enum weft_status weft_reshape_softmax(weft_operator_t op, size_t rows, size_t channels,
                                      size_t input_stride, size_t output_stride,
                                      pthreadpool_t pool);
enum weft_status weft_setup_softmax(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_softmax(weft_subgraph_t subgraph, uint32_t input_id,
                                     uint32_t output_id, uint32_t flags);

/* ---- Reductions ---------------------------------------------------------------------------- */

/* NaN counts as larger than any number. */
enum weft_reduce_operator {
  weft_reduce_sum = 0,
  weft_reduce_mean = 1,
  weft_reduce_max = 2,
  weft_reduce_argmax = 3 /* int32: the first maximum's row-major index within the reduced axes */
};

/* The reduced axes stay in the output's shape, with the extent 1. */
#define WEFT_FLAG_KEEP_DIMS 0x40u

/* Reduces one or more distinct axes. Only a sum may have an empty one. */
enum weft_status weft_create_reduce(enum weft_datatype datatype, enum weft_reduce_operator function,
                                    size_t num_axes, const int64_t* axes, uint32_t flags,
                                    weft_operator_t* op_out);
enum weft_status weft_reshape_reduce(weft_operator_t op, size_t num_dims, const size_t* input_dims,
                                     pthreadpool_t pool);
enum weft_status weft_setup_reduce(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_static_reduce(weft_subgraph_t subgraph,
                                           enum weft_reduce_operator function, size_t num_axes,
                                           const int64_t* axes, uint32_t input_id,
                                           uint32_t output_id, uint32_t flags);

/* The k largest of each row of [rows, channels], as `values` and int32 `indices`, both [rows, k].
 * They descend from NaN on, and of equal values the lower index is first. k is 1 to `channels`. */
enum weft_status weft_create_top_k(enum weft_datatype datatype, size_t k, uint32_t flags,
                                   weft_operator_t* op_out);
enum weft_status weft_reshape_top_k(weft_operator_t op, size_t rows, size_t channels,
                                    size_t input_stride, pthreadpool_t pool);
enum weft_status weft_setup_top_k(weft_operator_t op, const void* input, void* values,
                                  int32_t* indices);
enum weft_status weft_define_top_k(weft_subgraph_t subgraph, size_t k, uint32_t input_id,
                                   uint32_t values_id, uint32_t indices_id, uint32_t flags);

/* ---- Rotary position embedding ------------------------------------------------------------- */

/* Pair channels 2i and 2i + 1, rather than i and i + channels / 2. */
#define WEFT_FLAG_ROPE_INTERLEAVED 0x8u

/* Rotates input [batch, tokens, heads, channels], fp32 or fp16, by `table`, of the same type and
 * [at least tokens, channels]. Row t holds channels / 2 cosines, then as many sines, for token t of
 * every batch item and head. Only the batch may be 0. May run in place. */
enum weft_status weft_create_rope(enum weft_datatype datatype, uint32_t flags,
                                  weft_operator_t* op_out);
enum weft_status weft_reshape_rope(weft_operator_t op, size_t batch, size_t tokens, size_t heads,
                                   size_t channels, pthreadpool_t pool);
enum weft_status weft_setup_rope(weft_operator_t op, const void* input, const void* table,
                                 void* output);
/* The batch may be any number of axes, or none. The table's size is checked at setup, and
 * `max_tokens` is ignored, as it is in XNNPACK. */
enum weft_status weft_define_rope(weft_subgraph_t subgraph, size_t max_tokens, uint32_t input_id,
                                  uint32_t table_id, uint32_t output_id, uint32_t flags);

enum weft_rope_scaling_type {
  weft_rope_scaling_linear = 0,
  weft_rope_scaling_llama3 = 1,
  weft_rope_scaling_yarn = 2,
  weft_rope_scaling_yarn_unrounded = 3 /* the ramp's bounds stay fractional, as in gpt-oss */
};

/* Divides slow frequencies by `factor`. A pair is slow if it turns fewer than `slow_turns` times
 * over `original_context` positions, and is left alone if it turns more than `fast_turns` times.
 * Those are llama3's low and high frequency factors, and YaRN's beta_slow and beta_fast. Linear
 * scaling reads `factor` alone and divides every frequency. */
struct weft_rope_scaling {
  enum weft_rope_scaling_type type;
  double factor;
  double original_context;
  double slow_turns;
  double fast_turns;
};

/* Writes the channels / 2 frequencies base^(-2i / channels), scaled unless `scaling` is null. */
enum weft_status weft_compute_rope_frequencies(size_t channels, double base,
                                               const struct weft_rope_scaling* scaling,
                                               double* frequencies_out);

/* Turns int32 positions [tokens] into a table [tokens, channels] for RoPE: `magnitude` times the
 * cosine and sine of position x frequency, computed in f64. Copies the channels / 2 frequencies. */
enum weft_status weft_create_rope_table(enum weft_datatype datatype, size_t channels,
                                        const double* frequencies, double magnitude, uint32_t flags,
                                        weft_operator_t* op_out);
enum weft_status weft_reshape_rope_table(weft_operator_t op, size_t tokens, pthreadpool_t pool);
enum weft_status weft_setup_rope_table(weft_operator_t op, const int32_t* positions, void* table);
enum weft_status weft_define_rope_table(weft_subgraph_t subgraph, size_t channels,
                                        const double* frequencies, double magnitude,
                                        uint32_t positions_id, uint32_t table_id, uint32_t flags);

/* RoPE with angles computed on the way, for fused rows [tokens, (heads + 2 kv_heads) x head_size]
 * of query, key and value heads. It rotates the first `rotated_channels` of each query and key head
 * as weft_create_rope would by the table of weft_create_rope_table, and leaves the rest alone. May
 * run in place. Takes WEFT_FLAG_ROPE_INTERLEAVED. */
struct weft_computed_rope_params {
  size_t heads;
  size_t kv_heads; /* may be 0 */
  size_t head_size;
  size_t rotated_channels;   /* even, and at most `head_size` */
  const double* frequencies; /* [rotated_channels / 2]; copied */
  double magnitude;          /* 1, but for YaRN's attention factor */
};

enum weft_status weft_create_computed_rope(enum weft_datatype datatype,
                                           const struct weft_computed_rope_params* params,
                                           uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_computed_rope(weft_operator_t op, size_t tokens, pthreadpool_t pool);
/* Token t has the position token_offset + t. */
enum weft_status weft_setup_computed_rope(weft_operator_t op, int32_t token_offset,
                                          const void* input, void* output);
/* `positions_id` is int32: [1] for a token offset, or [tokens]. */
enum weft_status weft_define_computed_rope(weft_subgraph_t subgraph,
                                           const struct weft_computed_rope_params* params,
                                           uint32_t input_id, uint32_t positions_id,
                                           uint32_t output_id, uint32_t flags);

/* ---- Ragged batches and state --------------------------------------------------------------
 *
 * Activations are [tokens, channels]: the tokens of each sequence in turn. `sequences`, of type
 * weft_datatype_sequence and shape [num_sequences], describes them. Their lengths add up to
 * `tokens` and their slots are distinct.
 *
 * State is a table of weft_datatype_pointer to memory that the caller owns and initializes. Each
 * operator updates its own bytes of that memory, from `state_offset` on, so all layers can share
 * one table. Entries that a batch does not touch may be null. In a subgraph, sequences and state
 * are external inputs. A run or invoke fails, with all state untouched, if they break these rules.
 */

struct weft_sequence {
  uint32_t slot;     /* the row of the state table */
  uint32_t position; /* of the first of these tokens in its sequence; only attention reads it */
  uint32_t length;   /* tokens in this batch; may be 0 */
};

/* Copies the f32 [channels] of each sequence's slot to output [num_sequences, channels]. `state` is
 * [slots]. A sequence without tokens gives zeros. */
enum weft_status weft_create_state_read(enum weft_datatype datatype, size_t channels,
                                        size_t state_offset, uint32_t flags,
                                        weft_operator_t* op_out);
enum weft_status weft_reshape_state_read(weft_operator_t op, size_t num_sequences, size_t slots,
                                         pthreadpool_t pool);
enum weft_status weft_setup_state_read(weft_operator_t op, const struct weft_sequence* sequences,
                                       void* const* state, void* output);
enum weft_status weft_define_state_read(weft_subgraph_t subgraph, size_t channels,
                                        size_t state_offset, uint32_t sequences_id,
                                        uint32_t state_id, uint32_t output_id, uint32_t flags);

/* Copies input [num_sequences, channels] to the f32 [channels] of each sequence's slot, but for
 * sequences without tokens. Nodes that are defined later see the new state. */
enum weft_status weft_create_state_write(enum weft_datatype datatype, size_t state_offset,
                                         uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_state_write(weft_operator_t op, size_t channels, size_t num_sequences,
                                          size_t slots, pthreadpool_t pool);
enum weft_status weft_setup_state_write(weft_operator_t op, const void* input,
                                        const struct weft_sequence* sequences, void* const* state);
enum weft_status weft_define_state_write(weft_subgraph_t subgraph, size_t state_offset,
                                         uint32_t input_id, uint32_t sequences_id,
                                         uint32_t state_id, uint32_t flags);

/* output[t] = input[t - 1] within each sequence. `state` is [slots]; a slot holds f32 [channels],
 * the input before the first, and receives the last. */
enum weft_status weft_create_token_shift(enum weft_datatype datatype, size_t state_offset,
                                         uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_token_shift(weft_operator_t op, size_t tokens, size_t channels,
                                          size_t num_sequences, size_t slots, pthreadpool_t pool);
enum weft_status weft_setup_token_shift(weft_operator_t op, const void* input,
                                        const struct weft_sequence* sequences, void* const* state,
                                        void* output);
enum weft_status weft_define_token_shift(weft_subgraph_t subgraph, size_t state_offset,
                                         uint32_t input_id, uint32_t sequences_id,
                                         uint32_t state_id, uint32_t output_id, uint32_t flags);

/* Convolves each channel along the tokens, with `filter` [taps, channels] and the optional `bias`
 * [channels]. A slot holds f32 [taps - 1, channels]: the latest inputs, oldest first.
 *   output[t] = bias + sum over j of filter[j] input[t - (taps - 1) + j] */
enum weft_status weft_create_causal_convolution(enum weft_datatype datatype, size_t state_offset,
                                                uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_causal_convolution(weft_operator_t op, size_t tokens, size_t channels,
                                                 size_t taps, size_t num_sequences, size_t slots,
                                                 pthreadpool_t pool);
enum weft_status weft_setup_causal_convolution(weft_operator_t op, const void* input,
                                               const float* filter, const float* bias,
                                               const struct weft_sequence* sequences,
                                               void* const* state, void* output);
enum weft_status weft_define_causal_convolution(weft_subgraph_t subgraph, size_t state_offset,
                                                uint32_t input_id, uint32_t filter_id,
                                                uint32_t bias_id, uint32_t sequences_id,
                                                uint32_t state_id, uint32_t output_id,
                                                uint32_t flags);

/* A gated linear scan. `gate` has the input's shape, and a slot holds f32 h [channels]. Per token:
 *   h = gate h + input;  output = h */
enum weft_status weft_create_linear_scan(enum weft_datatype datatype, size_t state_offset,
                                         uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_linear_scan(weft_operator_t op, size_t tokens, size_t channels,
                                          size_t num_sequences, size_t slots, pthreadpool_t pool);
enum weft_status weft_setup_linear_scan(weft_operator_t op, const void* input, const void* gate,
                                        const struct weft_sequence* sequences, void* const* state,
                                        void* output);
enum weft_status weft_define_linear_scan(weft_subgraph_t subgraph, size_t state_offset,
                                         uint32_t input_id, uint32_t gate_id, uint32_t sequences_id,
                                         uint32_t state_id, uint32_t output_id, uint32_t flags);

/* RWKV-4's recurrence. `bonus` u and `decay` w (negative) are [channels]. A slot holds f32
 * [3, channels]: a and b, initially 0, and their exponent e, initially -1e30. Per token:
 *   output = (a exp(e) + v exp(u + k)) / (b exp(e) + exp(u + k))
 *   m = max(e + w, k);  a = a exp(e + w - m) + v exp(k - m);  b likewise, with v = 1;  e = m */
enum weft_status weft_create_wkv4(enum weft_datatype datatype, size_t state_offset, uint32_t flags,
                                  weft_operator_t* op_out);
enum weft_status weft_reshape_wkv4(weft_operator_t op, size_t tokens, size_t channels,
                                   size_t num_sequences, size_t slots, pthreadpool_t pool);
enum weft_status weft_setup_wkv4(weft_operator_t op, const void* key, const void* value,
                                 const float* decay, const float* bonus,
                                 const struct weft_sequence* sequences, void* const* state,
                                 void* output);
enum weft_status weft_define_wkv4(weft_subgraph_t subgraph, size_t state_offset, uint32_t key_id,
                                  uint32_t value_id, uint32_t decay_id, uint32_t bonus_id,
                                  uint32_t sequences_id, uint32_t state_id, uint32_t output_id,
                                  uint32_t flags);

/* RWKV-5's and RWKV-6's recurrence. `bonus` u is [channels]. `decay` w is [decay_rows, channels],
 * with one row for all tokens or one for each. A slot holds f32 Z[heads][key i][value j]:
 *   output[j] = sum over i of r[i] (u[i] k[i] v[j] + Z[i][j]);  Z[i][j] = w[i] Z[i][j] + k[i] v[j]
 */
enum weft_status weft_create_wkv6(enum weft_datatype datatype, size_t head_size,
                                  size_t state_offset, uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_wkv6(weft_operator_t op, size_t tokens, size_t channels,
                                   size_t decay_rows, size_t num_sequences, size_t slots,
                                   pthreadpool_t pool);
enum weft_status weft_setup_wkv6(weft_operator_t op, const void* receptance, const void* key,
                                 const void* value, const void* decay, const float* bonus,
                                 const struct weft_sequence* sequences, void* const* state,
                                 void* output);
/* `decay_id` may also be [channels]. */
enum weft_status weft_define_wkv6(weft_subgraph_t subgraph, size_t head_size, size_t state_offset,
                                  uint32_t receptance_id, uint32_t key_id, uint32_t value_id,
                                  uint32_t decay_id, uint32_t bonus_id, uint32_t sequences_id,
                                  uint32_t state_id, uint32_t output_id, uint32_t flags);

/* RWKV-7's recurrence. `probe` p is the normalized removal key, and `removal` b is that key times
 * the learning rate. A slot holds f32 Z[heads][key i][value j], as for RWKV-6:
 *   s[j] = sum over i of p[i] Z[i][j];  Z[i][j] = w[i] Z[i][j] - b[i] s[j] + k[i] v[j]
 *   output[j] = sum over i of r[i] Z[i][j] */
enum weft_status weft_create_wkv7(enum weft_datatype datatype, size_t head_size,
                                  size_t state_offset, uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_wkv7(weft_operator_t op, size_t tokens, size_t channels,
                                   size_t num_sequences, size_t slots, pthreadpool_t pool);
enum weft_status weft_setup_wkv7(weft_operator_t op, const void* receptance, const void* key,
                                 const void* value, const void* decay, const void* probe,
                                 const void* removal, const struct weft_sequence* sequences,
                                 void* const* state, void* output);
enum weft_status weft_define_wkv7(weft_subgraph_t subgraph, size_t head_size, size_t state_offset,
                                  uint32_t receptance_id, uint32_t key_id, uint32_t value_id,
                                  uint32_t decay_id, uint32_t probe_id, uint32_t removal_id,
                                  uint32_t sequences_id, uint32_t state_id, uint32_t output_id,
                                  uint32_t flags);

/* ---- Attention -----------------------------------------------------------------------------
 *
 * Appends key and value [tokens, kv_heads x head_size] to a paged cache, then lets query
 * [tokens, heads x head_size] attend to it, causally by default. The output has the query's shape.
 *
 * `pages` is a state table [slots, pages_per_slot]; entry p holds the positions from 64 p on. Pages
 * need no initializing, and positions that no query of a batch sees may hold anything. Their layout
 * is the same on every tier. A key or value beyond the cache type's range is stored as NaN, which
 * reaches the queries that see it and may reach earlier ones of the same sequence and call. The
 * range of int8 is 127 times its scale either way, and one element beyond it spoils its head. */

#define WEFT_PAGE_POSITIONS 64

/* Every query sees all of its sequence's keys, this batch's included. Excludes a window. */
#define WEFT_FLAG_ATTENTION_UNMASKED 0x10u

/* Attention goes through a sequence's keys in tiles, one per page, with these stages in each. */
enum weft_attention_stage {
  weft_attention_stage_scores = 0,        /* query . key, before the scale; 0 where masked */
  weft_attention_stage_maxima = 1,        /* of the scaled and capped scores in this tile alone */
  weft_attention_stage_probabilities = 2, /* exp(scaled score - that maximum); 0 where masked */
  weft_attention_stage_sums = 3,          /* of the probabilities */
  /* The values of all tiles so far, each weighted by exp(scaled score - M), where M is the largest
   * of the maxima so far and the sink. */
  weft_attention_stage_accumulator = 4
};

/* One stage of one tile, for the query heads of one KV head at consecutive positions: with
 * g = heads / kv_heads, row r is head kv_head x g + r % g at first_position + r / g. */
struct weft_attention_trace {
  enum weft_attention_stage stage;
  size_t slot;
  size_t kv_head;
  size_t tile;
  size_t first_position;
  size_t rows;
  size_t columns; /* WEFT_PAGE_POSITIONS, 1 or head_size */
  size_t stride;
  const float* data; /* valid during the callback */
};

struct weft_attention_params {
  size_t heads;
  size_t kv_heads; /* divides `heads` */
  size_t head_size;
  float scale;                   /* of the scores; usually 1 / sqrt(head_size) */
  float soft_cap;                /* scores become cap x tanh(score / cap); 0 for none */
  size_t window;                 /* how many positions a query sees, its own included; 0 for all */
  enum weft_datatype cache_type; /* fp16, fp32 or int8 */
  size_t state_offset;           /* bytes into each page; a multiple of 4 */
  float cache_scale; /* what 1 stands for in an int8 cache; 0 for a scale per token and head */
  /* Null, or called with every stage, from any of the pool's threads at once. It must not throw or
   * use the pool. Tracing changes no result. */
  void (*trace)(void* context, const struct weft_attention_trace* stage);
  void* trace_context;
};

/* The bytes of each page that this attention uses: a multiple of 64. */
enum weft_status weft_get_attention_page_size(const struct weft_attention_params* params,
                                              size_t* bytes_out);

enum weft_status weft_create_attention(enum weft_datatype datatype,
                                       const struct weft_attention_params* params, uint32_t flags,
                                       weft_operator_t* op_out);
enum weft_status weft_reshape_attention(weft_operator_t op, size_t tokens, size_t num_sequences,
                                        size_t slots, size_t pages_per_slot, pthreadpool_t pool);
/* `sinks` is optional: [heads] logits that only add to the softmax's denominator. */
enum weft_status weft_setup_attention(weft_operator_t op, const void* query, const void* key,
                                      const void* value, const float* sinks,
                                      const struct weft_sequence* sequences, void* const* pages,
                                      void* output);
enum weft_status weft_define_attention(weft_subgraph_t subgraph,
                                       const struct weft_attention_params* params,
                                       uint32_t query_id, uint32_t key_id, uint32_t value_id,
                                       uint32_t sinks_id, uint32_t sequences_id, uint32_t pages_id,
                                       uint32_t output_id, uint32_t flags);

/* ---- Custom nodes --------------------------------------------------------------------------
 *
 * A node whose shapes and work are the caller's callbacks, scheduled like any other. Runtimes on
 * different threads call them at once. They must not throw, or use the runtime that calls them. */

struct weft_tensor {
  enum weft_datatype datatype; /* weft_datatype_invalid for an input that was left out */
  size_t num_dims;
  size_t dims[WEFT_MAX_TENSOR_DIMS];
  /* Between the rows along the last axis. An input that is a view may have more than that axis's
   * extent; outputs are dense. */
  size_t row_stride;
  void* data; /* read-only in an input */
};

struct weft_custom_plan {
  size_t threads;       /* given: how many may run the tasks */
  size_t tasks;         /* 1 unless changed; at most 2^30 */
  size_t scratch_bytes; /* for each thread; 0 unless changed */
};

struct weft_custom_task {
  size_t index;
  size_t count;
  void* scratch; /* this thread's own; uninitialized, and aligned to 64 bytes */
};

struct weft_custom_params {
  const char* name; /* for errors, profiles and Graphviz; 63 bytes are copied; null for "custom" */
  void* context;    /* must outlive the subgraph and its runtimes */
  /* Sets `num_dims` and `dims` of each output, which start as input 0's, and may change the plan.
   * No `data` is set. Called when the node is defined, and whenever a runtime is created or
   * reshaped; that call fails with any status but success that this returns. */
  enum weft_status (*reshape)(void* context, const struct weft_tensor* inputs,
                              struct weft_tensor* outputs, struct weft_custom_plan* plan);
  /* Does one task. Tasks run in any order and at once, with subnormals flushed. An operator or
   * another runtime that it runs stays on the calling thread. */
  void (*run)(void* context, const struct weft_tensor* inputs, const struct weft_tensor* outputs,
              const struct weft_custom_task* task);
  /* Optional. Validates data such as indices and sequences before an invoke's first task, which
   * any status but success prevents. Inputs that a node computes have no `data` yet. */
  enum weft_status (*check)(void* context, const struct weft_tensor* inputs);
};

/* Takes up to WEFT_MAX_NODE_INPUTS inputs and WEFT_MAX_NODE_OUTPUTS outputs, as they were defined:
 * nothing is converted. Outputs are of any type. */
enum weft_status weft_define_custom(weft_subgraph_t subgraph,
                                    const struct weft_custom_params* params, size_t num_inputs,
                                    const uint32_t* input_ids, size_t num_outputs,
                                    const uint32_t* output_ids, uint32_t flags);

/* ---- Non-uniform quantization ---------------------------------------------------------------
 *
 * A NUQ stream, in gemma.cpp's layout, is a series of groups of 256 values. A group is 16 centres
 * of one SFP8 byte each, then a 4-bit index for each value, the earlier one in a byte's low half.
 * The last group may be short. A value is its centre times `scale`, a positive number that the
 * caller keeps beside the stream. `offset` counts values from the stream's start and is a multiple
 * of 256. Values to encode, cluster or measure must be finite. */

#define WEFT_NUQ_GROUP_VALUES 256
#define WEFT_NUQ_CLUSTERS 16
#define WEFT_SFP8_MAX 1.875f

/* SFP8 is gemma.cpp's 8-bit float, with its rounding. A magnitude above 1.875 is an error. */
enum weft_status weft_encode_sfp8(size_t count, const float* values, uint8_t* bytes);
enum weft_status weft_decode_sfp8(size_t count, const uint8_t* bytes, float* values);

/* Finds the clusters of least squared error for 1 to 256 values, less the low 8 bits of each. Of
 * equally good choices it takes the one whose clusters start earliest. Writes 16 `centres`, unused
 * ones first as zeros and the others ascending, and `count` indices. */
enum weft_status weft_cluster_nuq(size_t count, const float* values, float* centres,
                                  uint8_t* indices, size_t* unused_clusters_out);

/* The bytes in a stream of `count` values. */
enum weft_status weft_get_nuq_stream_size(size_t count, size_t* bytes_out);

/* The least power of two, from 1 on, under which a stream can hold these values. */
enum weft_status weft_compute_nuq_scale(size_t count, const float* values, float* scale_out);

/* Replaces the groups from `offset` on, so `count` is a multiple of 256 unless the stream ends
 * there. A magnitude above 1.875 x `scale` is an error. `unused_clusters_out` is optional. */
enum weft_status weft_encode_nuq(size_t count, const float* values, float scale, void* stream,
                                 size_t offset, pthreadpool_t pool, size_t* unused_clusters_out);

/* Writes `count` values from `offset` on, as fp32 or rounded to bf16. */
enum weft_status weft_decode_nuq(enum weft_datatype datatype, const void* stream, float scale,
                                 size_t offset, size_t count, void* output);

/* The dot product of those values with `vector` [count], fp32 or bf16, summed in f32. */
enum weft_status weft_dot_nuq(enum weft_datatype datatype, const void* stream, float scale,
                              size_t offset, size_t count, const void* vector, float* dot_out);

/* Decodes uint8 input [rows, bytes], each row a stream of `channels` values, to output
 * [rows, channels], fp32 or bf16. */
enum weft_status weft_create_nuq_decode(enum weft_datatype datatype, size_t channels, float scale,
                                        uint32_t flags, weft_operator_t* op_out);
enum weft_status weft_reshape_nuq_decode(weft_operator_t op, size_t rows, pthreadpool_t pool);
enum weft_status weft_setup_nuq_decode(weft_operator_t op, const void* input, void* output);
enum weft_status weft_define_nuq_decode(weft_subgraph_t subgraph, size_t channels, float scale,
                                        uint32_t input_id, uint32_t output_id, uint32_t flags);

/* Statistics of the errors e = |original - decoded|. Without errors, all but the count are 0. */
struct weft_distortion {
  double p_norm;    /* the mean of (mean of e^3)^(1/3) and (mean of e^6)^(1/6) */
  double snr;       /* the geometric mean of 1 + |original| / e, wherever e is not 0 */
  float max_error;  /* the largest e */
  size_t max_index; /* where that first occurs */
  size_t exact_count;
};

enum weft_status weft_measure_distortion(size_t count, const float* original, const float* decoded,
                                         struct weft_distortion* distortion_out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* WEFT_H_ */
