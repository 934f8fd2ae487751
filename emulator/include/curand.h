// cuRAND's host interface compiles, and each of its calls is reported as unsupported.
#pragma once

#include <cuda_runtime.h>
#include <generated/curand.h>

#define CURAND_H_
