#include "core/random.h"

#include <string.h>

uint64_t
hash_string(const uint8_t *bytes, size_t size)
{
	uint64_t hash = size;
	uint64_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word))
	{
		memcpy(&word, bytes, sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
		word = __builtin_bswap64(word);
#endif
		hash = hash_word(hash ^ word) + 1;
	}
	word = 0;
	while (size > 0)
		word = word << 8 | bytes[--size];
	return hash_word(hash_word(hash + 1) ^ word);
}
