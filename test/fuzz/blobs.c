/*
 * Damages stored models and private collections, loads them, and uses whatever loads.
 *
 *	blobs SECONDS SEED FILE...     fuzzes, starting from those files
 *	blobs FILE                     repeats a failure that it saved
 *
 * A child does the work on an input in shared memory, so the parent has it however the child dies.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../unit/support.h"
#include "core/numeric.h"
#include "update/stored.h"
#include "exercise.h"
#include "update/update.h"

#define MOST_BYTES (4 << 20)
#define MOST_SPLICED 64
#define MOST_FAILURES 20
#define HANG_CPU_SECONDS 20
#define REPORT_SECONDS 300
#define MOST_MEMORY ((size_t) 512 << 20)

#define PICK(random, items) ((items)[random_below(random, COUNT_OF(items))])

typedef struct Progress
{
	Random random;
	long executions;
	long loaded;
	const char *origin;
	size_t size;
	uint8_t bytes[MOST_BYTES];
} Progress;

static void
give_up(const char *complaint)
{
	(void) fprintf(stderr, "blobs: %s\n", complaint);
	_exit(1);
}

static Model *
fit_collection(Host *host, const uint8_t *bytes, size_t size)
{
	for (const ModelKind *const *kind = model_kinds; *kind != NULL; kind++)
	{
		Model *model = HOST_NEW(host, Model);
		const Privacy *privacy = (*kind)->privacy;

		if (privacy == NULL)
			continue;
		*model = (Model){host, *kind,
						 encoding_create(host, HOST_ARRAY(host, ColumnSpec, privacy->ncolumns),
										 privacy->ncolumns)};
		if (privacy->fit(model, &brief_training, &(Reader){bytes, bytes + size}))
			return model;
	}
	return NULL;
}

/* Whether it loaded.  Only loading may not fail: a model that is used may refuse. */
static bool
execute(const uint8_t *input, size_t size)
{
	Host *host = test_host_open();
	const uint8_t *bytes = host_copy(host, input, size, size, 1);
	Random random = {hash_string(bytes, size)};
	jmp_buf catcher;

	setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {HANG_CPU_SECONDS}}, NULL);

	Model *volatile model = model_load(host, bytes, size);

	test_host_record(host)->catcher = &catcher;
	if (setjmp(catcher) == 0 && (model != NULL || (model = fit_collection(host, bytes, size))))
	{
		exercise_answers(model, &random);

		Writer saved = model_save(host, model);

		if (model_load(host, saved.bytes, saved.size) == NULL)
			give_up("a model loads, but not once it is saved again");
		if (random_below(&random, 3) == 0)
			exercise_update(model, &random);
	}
	if (test_host_record(host)->peak_bytes > MOST_MEMORY)
		give_up("a small model took much memory");
	host->close_arena(host);
	return model != NULL;
}

/* Saving a model again shows where its parts start. */
static Writer
read_seed(Host *host, const char *path)
{
	Writer seed = writer_start(host);
	FILE *file = fopen(path, "rb");

	if (file == NULL)
		give_up("cannot open a file");
	seed.size = fread(writer_room(&seed, MOST_BYTES / 2), 1, MOST_BYTES / 2, file);
	(void) fclose(file);

	const Model *model = model_load(host, seed.bytes, seed.size);

	return model != NULL ? model_save(host, model) : seed;
}

/* Sizes and indexes mostly start a part, and a kind's own bytes follow the encoding's. */
static size_t
choose_place(const Writer *seed, size_t size, Random *random)
{
	double style = random_unit(random);
	size_t near = (size_t) pow((double) seed->size, random_unit(random));

	if (style < 0.4 && seed->nparts > 0)
		return (seed->parts[random_below(random, (int64_t) seed->nparts)].offset + near % 256 - 1) %
			   size;
	if (style < 0.8 && seed->nparts > 0)
	{
		size_t back = (size_t) pow((double) seed->nparts + 1, random_unit(random));

		return (seed->parts[seed->nparts - back].offset + near - 1) % size;
	}
	return (size_t) random_below(random, (int64_t) size);
}

static void
splice(Progress *input, size_t at, size_t removed, const void *bytes, size_t added)
{
	removed = LESSER(removed, input->size - at);
	memmove(input->bytes + at + added, input->bytes + at + removed, input->size - at - removed);
	memcpy(input->bytes + at, bytes, added);
	input->size += added - removed;
}

static void
mutate(Progress *input, const Writer *seed, const Writer *other)
{
	static const double numbers[] = {0,     -1,     0.5,    1e-38, 1e-320,   1e9,       1e19, 3e38,
									 -3e38, 1e-300, -1e308, 1e308, INFINITY, -INFINITY, NAN};
	Random *random = &input->random;
	size_t at = choose_place(seed, input->size, random);
	size_t length = (size_t) random_below(random, MOST_SPLICED);
	double number = PICK(random, numbers);
	uint8_t varint[10];

	switch (random_below(random, 10))
	{
		case 0:
			input->bytes[at] ^= 1 << random_below(random, 8);
			break;
		case 1:
			input->bytes[at] = (uint8_t) random_next(random);
			break;
		case 2:
			input->bytes[at] += random_below(random, 2) ? 1 : -1;
			break;
		case 3:
			input->bytes[at] = (uint8_t) random_below(random, 3);
			break;
		case 4:
		case 5:
			for (length = 1; at + length < input->size && input->bytes[at + length - 1] >= 0x80;)
				length++;
			splice(input, at, length, varint,
				   put_varint(varint, (UINT64_C(1) << random_below(random, 64)) - at % 2) - varint);
			break;
		case 6:
			splice(input, at, sizeof(double), &number, sizeof(double));
			break;
		case 7:
			splice(input, at, sizeof(float), &(float){(float) number}, sizeof(float));
			break;
		case 8:
			splice(input, at, random_below(random, 8) == 0 ? input->size : length, "", 1);
			break;
		default:
		{
			size_t from = choose_place(other, other->size, random);

			length = LESSER(length, other->size - from);
			splice(input, at, random_below(random, 2) * length, other->bytes + from, length);
		}
	}
}

static void
fuzz(Progress *progress, time_t end, char **paths, const Writer *seeds, int nseeds)
{
	Random *random = &progress->random;

	/* Each seed first runs as it is. */
	while (time(NULL) < end || progress->executions < nseeds)
	{
		bool is_intact = progress->executions++ < nseeds;
		int64_t chosen = is_intact ? progress->executions - 1 : random_below(random, nseeds);

		progress->origin = paths[chosen];
		progress->size = seeds[chosen].size;
		memcpy(progress->bytes, seeds[chosen].bytes, progress->size);
		for (int i = 0; !is_intact && i < 8 && (i == 0 || random_below(random, 3) == 0); i++)
			mutate(progress, &seeds[chosen], &seeds[random_below(random, nseeds)]);
		if (execute(progress->bytes, progress->size))
			progress->loaded++;
		else if (is_intact)
			give_up("a seed does not load");
	}
}

static void
save_failure(const Progress *progress, const char *program, const char *seed, int status)
{
	char path[128];

	(void) snprintf(path, sizeof(path), "build/fuzz/failure-%s-%ld", seed, progress->executions);

	FILE *file = fopen(path, "wb");

	if (file == NULL || fwrite(progress->bytes, progress->size, 1, file) != 1 || fclose(file) != 0)
		give_up("cannot save the input that failed");
	(void) fprintf(stderr, "blobs: %s on a damaged %s.  To repeat it: %s %s\n",
				   WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? "HUNG" : "FAILED",
				   progress->origin, program, path);
}

int
main(int argc, char **argv)
{
	static Progress *progress;
	static Host *host;
	int failures = 0;
	struct rusage usage;

	host = test_host_open();
	progress =
		mmap(NULL, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (progress == MAP_FAILED || (argc != 2 && argc < 4))
		give_up("usage: blobs SECONDS SEED FILE..., or blobs FILE");
	if (argc == 2)
	{
		FILE *file = fopen(argv[1], "rb");

		if (file == NULL)
			give_up("cannot open the file");
		progress->size = fread(progress->bytes, 1, MOST_BYTES, file);
		(void) fclose(file);
		puts(execute(progress->bytes, progress->size) ? "loaded and used" : "refused");
		return 0;
	}

	time_t end = time(NULL) + strtol(argv[1], NULL, 10);
	int nseeds = argc - 3;
	Writer *seeds = HOST_ARRAY(host, Writer, nseeds);

	progress->random.state = strtoull(argv[2], NULL, 10);
	for (int i = 0; i < nseeds; i++)
		seeds[i] = read_seed(host, argv[3 + i]);
	do
	{
		pid_t child = fork();
		int status;

		if (child == 0)
		{
			fuzz(progress, LESSER(end, time(NULL) + REPORT_SECONDS), argv + 3, seeds, nseeds);
			_exit(0);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0)
			give_up("cannot run a child");
		if (status != 0)
			save_failure(progress, argv[0], argv[2], status);
		failures += status != 0;
		getrusage(RUSAGE_CHILDREN, &usage);
		printf("blobs: %ld executions from %d seeds, %ld loaded, %d failures, %ld s of CPU\n",
			   progress->executions, nseeds, progress->loaded, failures,
			   (long) (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec));
		(void) fflush(stdout);
	} while (time(NULL) < end && failures < MOST_FAILURES);
	return failures > 0;
}
