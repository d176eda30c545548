// The GPU's outer decoder. The arithmetic is in the header, which the CPU shares.
#include "widelane/dvbt/outer.h"

using namespace widelane;
using namespace widelane::dvbt;

// A thread for each packet.
extern "C" __global__ void decode_packets(Int64 count, const Field* field, const Byte* stream,
                                          int shift, Byte* packets, PacketResult* results) {
  const Int64 n = Int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (n >= count) return;
  results[n] = decode_packet(*field, stream + n * kCodedBytes, shift, packets + n * kPacketBytes);
}
