/* Poison: patterns of 32 bits that are written over memory which must not be used. A dump may show
 * them although they are no addresses, and a report says what they mean. */

/* In freed memory, with who writes them there. */
FREED(0xDDDDDDDD, "Python's debug allocator")
FREED(0xFEEEFEEE, "Windows")
FREED(0x5A5A5A5A, "jemalloc")
FREED(0xE5E5E5E5, "mozjemalloc")
FREED(0xDFDFDFDF, "mimalloc")

/* Elsewhere, with what they are. */
FILLER(0xCDCDCDCD, "what debug allocators put in memory that has no value yet")
FILLER(0xA5A5A5A5, "what debug allocators put in memory that has no value yet")
FILLER(0xBAADF00D, "what Windows puts in memory that has no value yet")
FILLER(0xCCCCCCCC, "what debug builds put in variables that have no value yet")
FILLER(0xAAAAAAAA, "what clang puts in variables that have no value yet")
FILLER(0xFEFEFEFE, "what gcc puts in variables that have no value yet")
FILLER(0xFDFDFDFD, "what debug allocators put around a block, so it was read from outside one")

/* What programs themselves write over pointers. */
MARKER(0xDEADBEEF)
MARKER(0xDEADC0DE)
MARKER(0xDEADDEAD)
MARKER(0xDEADBABE)
MARKER(0xDEADFEED)
MARKER(0xBADDCAFE)
MARKER(0xBADC0FFE)
MARKER(0x0BADF00D)
MARKER(0xCAFEBABE)
MARKER(0xFEEDFACE)
MARKER(0x6B6B6B6B)
