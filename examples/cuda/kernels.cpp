// For the host compiler: nvcc compiles only the portable kernels.
#include <shardmath/separate_kernels.hpp>
