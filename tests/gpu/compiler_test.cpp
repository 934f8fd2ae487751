#include <gmock/gmock.h>

#include "emulator/compiler/passes.hpp"
#include "emulator/compiler/rewrite.hpp"
#include "emulator/compiler/syntax.hpp"

namespace gradrig::compiler {
namespace {

using testing::HasSubstr;

/// Its tokens, with no blanks or line markers.
std::string packed(const std::string& text) {
  std::string all;
  for (const Token& token : tokenize(text)) {
    all += token.text;
  }
  return all;
}

std::string merged(const std::string& of_host, const std::string& of_device) {
  return packed(merge_passes("# 1 \"a.cu\"\n" + of_host, "# 1 \"a.cu\"\n" + of_device));
}

TEST(Passes, EachSideKeepsItsOwnCode) {
  EXPECT_EQ(merged("__global__ void k() {} int f() { return 0; }",
                   "__global__ void k() { g(); } int f() { return 9; }"),
            packed("__global__ void k() { g(); } int f() { return 0; }"));
  EXPECT_EQ(merged("void f() { run([] __device__ { a(); }); b(); }",
                   "void f() { run([] __device__ { c(); }); d(); }"),
            packed("void f() { run([] __device__ { c(); }); b(); }"));
}

TEST(Passes, AFunctionOfBothChoosesAsItRuns) {
  EXPECT_EQ(
      merged("struct S { public: __host__ __device__ S() : x{1} { a(); } };",
             "struct S { public: __host__ __device__ S() : x{1} { b(); } };"),
      packed("struct S { public: __host__ __device__ S() : x{1} { if "
             "(::gradrig::builtins::is_on_device()) { __device__ { b(); } } else { a(); } } };"));
}

TEST(Passes, WhatOnlyOnePassDeclaresIsKeptUnlessItIsAFallback) {
  EXPECT_EQ(merged("namespace n { __device__ int old(int); __device__ void slow() {}\n\n"
                   "using T = float; int helper() { return 1; } }",
                   "namespace n { __device__ int old(int);\nusing T = half; "
                   "__device__ void fast() {}\n}"),
            packed("namespace n { __device__ int old(int); using T = half; __device__ void fast() "
                   "{} int helper() { return 1; } }"));
}

TEST(Rewrite, AKernelsTypeHasNoDefaultValues) {
  EXPECT_THAT(
      packed(rewrite("__global__ void __launch_bounds__(64) k(A<1, 2> a, int n = f(1)) {}")),
      testing::AllOf(HasSubstr("Signature<void(A<1,2>a,intn)>"), HasSubstr("most_threads(64)")));
}

TEST(Rewrite, OnlyAClearOperandOfDataPtrIsNoted) {
  EXPECT_EQ(
      packed(rewrite("(T*)a.b[0]->c().data_ptr<T>(); f<1>(x).data_ptr();")),
      packed("(T*)::gradrig::builtins::noted(a.b[0]->c()).data_ptr<T>(); f<1>(x).data_ptr();"));
}

}  // namespace
}  // namespace gradrig::compiler
