"""Where an item of an encoder's or a decoder's input lies in its output, which tags need."""

from dataclasses import dataclass

from widelane.fec.bits import divide_up
from widelane.fec.code import ConvolutionalCode


@dataclass(frozen=True, kw_only=True)
class Places:
    """Maps the index of an input item to that of an output item.

    Attributes:
        code: The code of the encoder or the decoder.
        mode: How frames start and end.
        frame_bits: A frame's length before coding, or 0 in a stream without frames.
        decodes: True for a decoder, and False for an encoder.
        input_bits: The bits or soft values in one input item: 1 or 8.
        output_bits: The bits in one output item: 1 or 8.
    """

    code: ConvolutionalCode
    mode: str
    frame_bits: int
    decodes: bool
    input_bits: int
    output_bits: int

    def item(self, index: int) -> int:
        """The output item that holds the first bit of that input item."""
        return self._output_bit(index * self.input_bits) // self.output_bits

    def boundary(self, index: int) -> int:
        """The output item where a packet starts or ends, if it does so at that input item.

        A byte that two packets share goes to the first, so that the last packet is whole. Packed
        input is taken to be cut the same way, with the true boundary up to seven bits earlier.
        """
        bit = self._output_bit(index * self.input_bits)
        if self.decodes:
            # Of the bits where the boundary may truly be, prefer the start of a frame or a byte.
            earliest = self._output_bit(max((index - 1) * self.input_bits + 1, 0))
            aligned = bit - bit % (self.frame_bits or self.output_bits)
            if aligned >= earliest:
                bit = aligned
        return divide_up(bit, self.output_bits)

    def _output_bit(self, input_bit: int) -> int:
        convert = self.code.steps_reaching if self.decodes else self.code.coded_bits
        if not self.frame_bits:
            return convert(input_bit)
        plain, coded = self.frame_bits, self.code.coded_bits(self.frame_bits, self.mode)
        frame_in, frame_out = (coded, plain) if self.decodes else (plain, coded)
        frames, rest = divmod(input_bit, frame_in)
        # A tail has no decoded bits of its own, so its place is the frame's last bit.
        return frames * frame_out + min(convert(rest), frame_out - 1)
