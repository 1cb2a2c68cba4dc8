/* Stored bytes and hashes are fixed, whatever the machine's byte order. */
#include "support.h"

#include "core/blob.h"
#include "core/random.h"

static void
numbers_are_little_endian(void **state)
{
	static const uint8_t expected[] = {0xac, 0x02, 0x03, 0,    0,    0, 0, 0,    0,   0xf8,
									   0x3f, 0,    0,    0x80, 0x3f, 0, 0, 0x20, 0xc0};
	const float floats[] = {1, -2.5F};
	float read[2];
	Writer writer = writer_start(*state);
	Reader reader = {expected, expected + sizeof(expected), false};

	write_varint(&writer, 300);
	write_signed(&writer, -2);
	write_double(&writer, 1.5);
	write_array(&writer, floats, 2, sizeof(float));
	assert_int_equal(writer.size, sizeof(expected));
	assert_memory_equal(writer.bytes, expected, sizeof(expected));

	assert_int_equal(read_varint(&reader, 300), 300);
	assert_int_equal(read_signed(&reader), -2);
	assert_true(read_double(&reader) == 1.5);
	read_array(&reader, read, 2, sizeof(float));
	assert_true(read[0] == floats[0] && read[1] == floats[1] && !reader.damaged);
}

static void
hashes_of_stored_bins_are_fixed(void **state)
{
	const uint8_t *text = (const uint8_t *) "abcdefghijklmnopqrs";

	assert_int_equal(hash_string(text, 3), UINT64_C(0x2654d0f758da4fe2));
	assert_int_equal(hash_string(text, 8), UINT64_C(0xd3aad31f53f3fddf));
	assert_int_equal(hash_string(text, 19), UINT64_C(0x7269409430e13c51));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(numbers_are_little_endian),
		host_test(hashes_of_stored_bins_are_fixed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
