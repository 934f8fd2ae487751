// The compiler includes this after any precompiled header, which must serve both of its passes.
#pragma once

#ifdef GRADRIG_CUDA_ARCH
#define __CUDA_ARCH__ GRADRIG_CUDA_ARCH
#endif
