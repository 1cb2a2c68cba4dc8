/*
 * The bytes of a stored model: little-endian, written and read front to back.
 *
 * A blob is cut into parts, and publishing rewrites only the parts whose bytes changed.  To keep
 * WAL small, cut wherever a change is local, under a key that stays the same from version to
 * version, into parts of about PART_BYTES.  A reader sees the parts joined, in key order.
 */
#ifndef UNLEARN_CORE_BLOB_H
#define UNLEARN_CORE_BLOB_H

#include "core/host.h"

#define PART_BYTES 1800

#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* From the machine's order, or to it.  Items are of 1, 2, 4 or 8 bytes each. */
extern void copy_little_endian(uint8_t *to, const uint8_t *from, size_t count, size_t item_size);

typedef struct Part
{
	int64_t key;
	size_t offset; /* it ends where the next part starts */
} Part;

typedef struct Writer
{
	Host *host;
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	Part *parts;
	size_t nparts;
	size_t part_capacity;
} Writer;

extern Writer writer_start(Host *host);

/* Starts a part, and a run of parts whose keys do not depend on how many came before. */
extern void writer_section(Writer *writer);

/* Starts the section's next part. */
extern void writer_cut(Writer *writer);

/* Where the next `size` bytes may go.  The caller adds those that it uses to writer->size. */
extern uint8_t *writer_room(Writer *writer, size_t size);

/* Returns the end of what it wrote. */
static inline uint8_t *
put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t) (value | 0x80);
	*at++ = (uint8_t) value;
	return at;
}

extern void write_varint(Writer *writer, uint64_t value);
extern void write_signed(Writer *writer, int64_t value);
extern void write_double(Writer *writer, double value);

/* Items of 1, 2, 4 or 8 bytes each. */
extern void write_array(Writer *writer, const void *items, size_t count, size_t item_size);

/* Reading never fails loudly: past the end or a limit it sets `damaged` and yields zeros. */
typedef struct Reader
{
	const uint8_t *at;
	const uint8_t *end;
	bool damaged;
} Reader;

static inline size_t
reader_left(const Reader *reader)
{
	return (size_t) (reader->end - reader->at);
}

extern uint64_t read_long_varint(Reader *reader, uint64_t limit);

static inline uint64_t
read_varint(Reader *reader, uint64_t limit)
{
	if (reader->at < reader->end && *reader->at < 0x80 && *reader->at <= limit)
		return *reader->at++;
	return read_long_varint(reader, limit);
}

extern int64_t read_signed(Reader *reader);
extern double read_double(Reader *reader);

/* The next `size` bytes in place and unaligned, or NULL. */
extern const uint8_t *read_bytes(Reader *reader, size_t size);

extern void read_array(Reader *reader, void *items, size_t count, size_t item_size);

#endif
