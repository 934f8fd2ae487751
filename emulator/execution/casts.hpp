#pragma once

namespace gradrig::emulator {

/// The running thread is about to cast a value to an integer type that cannot hold it.
void saturate_next_cast(float value, int bits, bool is_signed);
void saturate_next_cast(double value, int bits, bool is_signed);

}  // namespace gradrig::emulator
