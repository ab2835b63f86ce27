// A stand-in for the fork's source, for the audits to search. It is never compiled.
__device__ int key_position(const int* prefill_offsets, int request, int token) {
  return prefill_offsets[request] + token;
}
