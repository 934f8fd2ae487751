// Divides each row by its largest magnitude. It has a race.
__global__ void normalise_rows(float* x, int rows) {
  __shared__ float largest[128];
  const int t = threadIdx.x;
  for (int row = 0; row < rows; ++row) {
    largest[t] = fabsf(x[row * 128 + t]);
    __syncthreads();
    for (int half = 64; half > 0; half /= 2) {
      if (t < half) {
        largest[t] = fmaxf(largest[t], largest[t + half]);
      }
      __syncthreads();
    }
    x[row * 128 + t] /= largest[0];
  }
}

int main() {
  float* x = nullptr;
  cudaMalloc(&x, 2 * 128 * sizeof(float));
  cudaMemset(x, 1, 2 * 128 * sizeof(float));
  normalise_rows<<<1, 128>>>(x, 2);
}
