/* A matrix product in the form that AutoSA takes, for `ropewalk import`. */
#define N 64
typedef float data_t;

void mm(data_t A[N][N], data_t B[N][N], data_t C[N][N]) {
#pragma scop
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      C[i][j] = 0;
      for (int k = 0; k < N; k++)
        C[i][j] += A[i][k] * B[j][k];
    }
#pragma endscop
}
