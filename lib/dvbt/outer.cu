#include "widelane/dvbt/outer.h"

using namespace widelane;
using namespace widelane::dvbt;

extern "C" __global__ void decode_packets(Int64 count, const Field* field, const Byte* stream,
                                          int shift, Byte* packets, Verdict* verdicts) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n < count)
    verdicts[n] = decode_packet(*field, stream + n * kCoded, shift, packets + n * kPacket);
}
