// Stands where a profiler would: NVTX hands its function table to whatever InitializeInjectionNvtx2_fnptr names.
#include "every_operation.cuh"

#include <kronkit/multiply.cuh>

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

namespace {

std::string events;

nvtxDomainHandle_t create_domain(const char* name) {
  static std::string domain = name;
  return reinterpret_cast<nvtxDomainHandle_t>(&domain);
}

int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  events += "[" + *reinterpret_cast<std::string*>(domain) + " " + event->message.ascii;
  return 0;
}

int pop(nvtxDomainHandle_t /*domain*/) {
  events += "]";
  return 0;
}

int attach(NvtxGetExportTableFunc_t export_table) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

class trace : public testing::Test {
 protected:
  void SetUp() override {
    InitializeInjectionNvtx2_fnptr = attach;
    events.clear();
  }
};

TEST_F(trace, each_call_is_one_named_range) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, every_operation_bytes), cudaSuccess);
  ASSERT_EQ(cudaMemset(memory, 0, every_operation_bytes), cudaSuccess);
  call_every_operation(memory);
  ASSERT_EQ(cudaFree(memory), cudaSuccess);

  std::string expected;
  for (const char* name :
       {"kron_matmul", "kron_apply", "matmul", "kron", "kron", "khatri_rao", "multiply", "diag_embed", "diag_extract",
        "chain_reduce", "chain_prefix", "chain_suffix", "ordered_reduce", "ordered_scan", "ordered_suffix"}) {
    expected += std::string("[kronkit ") + name + "]";
  }
  EXPECT_EQ(events, expected);
}

TEST_F(trace, a_refused_call_closes_its_range) {
  const auto null = kronkit::row_major(static_cast<float*>(nullptr), 4);
  EXPECT_THROW(kronkit::multiply(null, null, null), std::invalid_argument);
  EXPECT_EQ(events, "[kronkit multiply]");
}

}  // namespace
