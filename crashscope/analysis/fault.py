"""Works out, from the signal, the instruction and the registers, which access went wrong."""

from collections.abc import Mapping
from typing import NamedTuple

from crashscope.analysis.instruction.model import Cpu, Decoded, Operand
from crashscope.analysis.platforms import LOWEST_MAPPED_ADDRESS
from crashscope.dump.model import Dump, NativeFrame, Word

SI_KERNEL = 128  # on x86, a general protection fault, for which the CPU gives no address
# The `si_code` of a SIGBUS for a misaligned access.
BUS_ADRALN = 1

# An access within this distance of an address is taken to belong to it, as a field, an early
# element or the next step of a loop. It is not the page size, so that one bug has one cause on
# every machine.
NEARBY = 4096


class Fault(NamedTuple):
    """An access to memory that the CPU refused."""

    address: Word | None
    access: str  # "read", "write", "execute" or, if nothing says, "access"
    operand: Operand | None = None
    register: str | None = None  # the register that holds the bad pointer
    pointer: Word | None = None  # that register's value
    is_derived: bool = False  # the kernel gave no address, so it comes from the instruction

    @property
    def number(self) -> int | None:
        """The address, unless it is unknown or withheld."""
        return self.address if isinstance(self.address, int) else None

    @property
    def value(self) -> Word | None:
        """The bad pointer itself. If its register is unknown, the address stands in for it."""
        return self.address if self.pointer is None else self.pointer


def _effective_address(operand: Operand, registers: Mapping[str, Word], cpu: Cpu) -> Word | None:
    """The address that an operand names. It is withheld if one of its registers is."""
    if operand.opaque:
        return None
    total = operand.offset
    for name, scale in ((operand.base, 1), (operand.scaled, operand.scale)):
        value = registers.get(name) if name else 0
        if not isinstance(value, int):
            return value
        if operand.index_is_32_bit and name == operand.scaled:
            value = cpu.signed(value, 32)
        total += value * scale
    return total % (1 << cpu.bits)


def _is_address(value: int, dump: Dump) -> bool:
    """Whether a low number is an address rather than an offset: either it is mapped, or it is the
    lower half of an address near a recorded block.
    """
    starts = (record.address for record in dump.allocations if record.address)
    is_half = any((value - start) % (1 << 32) < NEARBY for start in starts)
    return is_half or any(mapping.role == "fault" for mapping in dump.mappings)


def _pointer_register(operand: Operand, dump: Dump, cpu: Cpu) -> str | None:
    """Tells the pointer from the index in `[base + index]`.

    A scaled register is always the index. With a scale of 1 a compiler may put the pointer in
    either place, and then the values decide: pointers are large, and indexes small.
    """
    base, index = dump.registers.get(operand.base or ""), dump.registers.get(operand.scaled or "")
    if operand.scale != 1 or index is None:
        return operand.base
    # Nearly all memory of a 64-bit process lies above 4 GiB. On i386, programs start at 128 MiB.
    lowest_pointer = 1 << (32 if cpu.bits == 64 else 27)
    is_large = not isinstance(index, int) or index >= lowest_pointer
    if isinstance(base, int) and isinstance(index, int) and 0 in (base, index) and not is_large:
        # This is either NULL and an offset, or a low address and the index 0.
        other = base or index
        swapped = (index == 0) != (other >= LOWEST_MAPPED_ADDRESS and _is_address(other, dump))
        swapped = swapped and 0 < other < lowest_pointer
    elif isinstance(base, int):
        swapped = base < lowest_pointer and is_large
    else:
        swapped = base == "data" and isinstance(index, int) and is_large
    return operand.scaled if swapped else operand.base


def _rank(operand: Operand, address: Word | None, seen: Fault, cpu: Cpu, alignment: int) -> int:
    """How well an operand explains the fault, from 0 (it cannot) to 3 (its address proves it).

    If the kernel gave no address, the proof is an address that is non-canonical or misaligned,
    since those are the two for which x86 reports none.
    """
    if not isinstance(address, int):
        return 1 + (operand.access == seen.access)
    if isinstance(seen.address, str):  # the dump withheld it, but not the register
        return 2 * (operand.access == seen.access and operand.base != cpu.sp)
    if seen.number is not None:
        return 3 * (address <= seen.number < address + max(operand.width, 1))
    return 3 * (not cpu.is_canonical(address) or address % alignment != 0)


def _explain(seen: Fault, decoded: Decoded, dump: Dump, cpu: Cpu) -> Fault:
    """Adds to what the signal says (`seen`) the operand and the register that caused it."""
    registers = dump.registers
    addresses = {o: _effective_address(o, registers, cpu) for o in decoded.operands}
    known = [address for address in addresses.values() if isinstance(address, int)]
    if seen.address == 0 and known and not any(map(cpu.is_canonical, known)):
        seen = seen._replace(address=None)  # an emulator says 0 when its host gives no address
    ranks = {o: _rank(o, address, seen, cpu, decoded.alignment) for o, address in addresses.items()}
    operand = max(ranks, key=ranks.__getitem__, default=None)
    if operand and ranks[operand]:
        register, address = _pointer_register(operand, dump, cpu), seen.address
        if address is None or (isinstance(address, str) and isinstance(addresses[operand], int)):
            address = addresses[operand]
        return Fault(
            address,
            operand.access if seen.access == "access" else seen.access,
            operand,
            register,
            registers.get(register or ""),
            is_derived=seen.address is None,
        )
    # No operand is at fault, so the CPU refused the target of the call, jump or return.
    if seen.address is None and decoded.kind in ("call", "jump", "return"):
        target = registers.get(decoded.register or "")
        return Fault(target, "execute", None, decoded.register, target, is_derived=True)
    return seen


def find_fault(dump: Dump, decoded: Decoded | None, cpu: Cpu | None) -> Fault | None:
    """Describes the refused access. None if the signal is not a memory fault."""
    signal = dump.signal
    if signal is None or signal.name not in ("SIGSEGV", "SIGBUS") or signal.code <= 0:
        return None
    if signal.code == SI_KERNEL:
        seen = Fault(None, "access")
    else:
        seen = Fault(signal.address, signal.access or "access")
        entries = (entry for t in dump.threads if t.crashed for entry in t.stack.entries)
        pc = next((entry.address for entry in entries if isinstance(entry, NativeFrame)), None)
        # Not every CPU reports the kind of access. A fault at the instruction pointer is a fetch.
        if seen.access == "execute" or (
            seen.access != "write" and pc is not None and pc == signal.address
        ):
            return seen._replace(access="execute")
        if signal.name == "SIGBUS" and signal.code == BUS_ADRALN and decoded:
            seen = seen._replace(address=None)  # as on x86, the operand's alignment explains it
    return _explain(seen, decoded, dump, cpu) if decoded and cpu else seen
