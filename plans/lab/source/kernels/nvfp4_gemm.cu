// A stand-in for the fork's source, for the audits to search. It is never compiled.
#define CUTLASS_ENABLE_GDC_FOR_SM100 1

void launch_nvfp4_gemm(Gemm& gemm, cudaStream_t stream, bool enable_pdl) {
  gemm.run(stream, nullptr, /*launch_with_pdl=*/enable_pdl);
}
