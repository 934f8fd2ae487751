#pragma once

#include <string>
#include <string_view>

namespace gradrig::compiler {

/// Turns preprocessed CUDA into C++ that calls builtins/kernels.h. Every line keeps its number.
///
///     k<<<g, b>>>(x)               k(x), launch(g, b)
///     __global__ void k(T x) {…}   void k(T x) { call_kernel(&kernel, [=]() mutable {…}); }
///     __shared__ T s[8];           static T image[8]; auto& s = variable(image);
///     asm("…" : "=r"(x))           ptx("…", ptx_output(x))
///     t.data_ptr()                 noted(t).data_ptr()
std::string rewrite(std::string_view source);

}  // namespace gradrig::compiler
