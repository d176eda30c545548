"""A packet link in the stream language: a sync word, a length, scrambled bytes and their sum."""

from widelane.stream import Stage, Stream, array, bit, computer, map, repeat, transformer, uint8

SYNC = 0x1ACFFC1D


@transformer
def scrambler(io: Stream[bit, bit]) -> None:
    """Adds the sequence of x^7 + x^4 + 1, which a second scrambler takes off again."""
    state: array[bit, 7] = [1] * 7
    while True:
        x = io.take()
        feedback = state[3] ^ state[0]
        state[0:6] = state[1:7]
        state[6] = feedback
        io.emit(x ^ feedback)


def pack(bits: array[bit, 8]) -> uint8:
    value = 0
    for b in bits:
        value = (value << 1) | b
    return value


def unpack(value: uint8) -> array[bit, 8]:
    bits = array(bit, 8)
    for i in range(8):
        bits[i] = value >> (7 - i)  # a bit keeps an integer's lowest
    return bits


@computer
def find_sync(io: Stream[bit, None]) -> None:
    window = 0
    while window != SYNC:
        window = ((window << 1) | io.take()) & 0xFFFFFFFF


@computer
def payload(io: Stream[uint8, uint8], length: int) -> bool:
    """Passes on the bytes, and returns whether the one after them is their sum."""
    total = 0
    for _ in range(length):
        byte = io.take()
        total += byte
        io.emit(byte)
    return io.take() == (total & 0xFF)


@computer
def packet(io: Stream[bit, uint8]) -> tuple[int, bool]:
    """Receives one packet, and returns its length and whether its sum holds."""
    io.run(find_sync())
    length = pack(io.takes(8))
    is_good = io.run(scrambler() >> map(pack) >> payload(length))
    return length, is_good


receiver = repeat(packet())


@computer
def with_sum(io: Stream[None, uint8], data: array[uint8, 255], length: int) -> None:
    """Emits the bytes, and then their sum, which wraps to a byte."""
    total = 0
    for i in range(length):
        total += data[i]
        io.emit(data[i])
    io.emit(total)


@computer
def send(io: Stream[uint8, bit], length: int) -> None:
    """Takes `length` bytes, and emits them as one packet."""
    data = array(uint8, 255)
    data[:length] = io.takes(length)
    io.emit([(SYNC >> (31 - i)) & 1 for i in range(32)])
    io.emit(unpack(length))
    io.run(with_sum(data, length) >> map(unpack) >> scrambler())


def sender(length: int) -> Stage:
    return repeat(send(length))
