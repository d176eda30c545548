"""Where an item of an encoder's or a decoder's input lies in its output, which tags need."""

from dataclasses import dataclass

from widelane.fec.code import ConvolutionalCode


@dataclass(frozen=True)
class Places:
    """`input_bits` and `output_bits` are the bits or soft values in one item: 1 or 8."""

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
        """Where a packet starts or ends that does so at that input item.

        A byte that two packets share goes to the first, so that the last packet is whole. Packed
        input is taken to be cut the same way, with the true boundary up to seven bits earlier.
        """
        bit = self._output_bit(index * self.input_bits)
        if self.decodes:
            earliest = self._output_bit(max((index - 1) * self.input_bits + 1, 0))
            unit = self.frame_bits or self.output_bits
            if bit - bit % unit >= earliest:
                bit -= bit % unit
        return -(-bit // self.output_bits)

    def _output_bit(self, input_bit: int) -> int:
        convert = self.code._steps_reaching if self.decodes else self.code.coded_bits
        if not self.frame_bits:
            return convert(input_bit)
        plain, coded = self.frame_bits, self.code.coded_bits(self.frame_bits, self.mode)
        taken, made = (coded, plain) if self.decodes else (plain, coded)
        frames, rest = divmod(input_bit, taken)
        return frames * made + min(convert(rest), made - 1)
