#include "postgres.h"

#include "pg/base/commons.h"

#include <sys/statvfs.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/dsa.h"

#include "pg/base/attempt.h"

/* Anything smaller costs less than sharing it would. */
#define LEAST_BYTES ((size_t) 16 * 1024)
#define LEAST_MODEL_BYTES ((size_t) 128 * 1024)

#define MOST_ARRAYS 1024
#define MOST_ARRAY_BYTES ((size_t) 128 << 20)

/* Parallel queries need segments too.  A server has 5 for each backend, and a commons takes 15. */
#define MOST_COMMONS 64
#define BACKENDS_PER_COMMONS 6

/* They also fail when this file system is full, and a container's is small. */
#define SEGMENT_DIRECTORY "/dev/shm"
#define SHARE_LEFT_FREE 0.75

typedef struct Listing
{
	Oid database;
	int64 stamp;
	dsm_handle handle;
	int holders; /* 0 if it is free */
} Listing;

/* Small enough for the slack in the server's own shared memory. */
typedef struct Directory
{
	slock_t mutex;
	int tranche;
	Listing listings[MOST_COMMONS];
} Directory;

typedef struct Array
{
	size_t size;
	dsa_pointer items;
	size_t place; /* of its label, from the start of the segment; or 0 */
	int number;
} Array;

/* A segment holds this, the root of the arrays' area, and the stored bytes. */
typedef struct Header
{
	LWLock lock; /* for the arrays */
	int narrays;
	Array arrays[MOST_ARRAYS];
} Header;

#define AREA_OFFSET CACHELINEALIGN(sizeof(Header))
#define BYTES_OFFSET (AREA_OFFSET + CACHELINEALIGN(dsa_minimum_size()))

struct Commons
{
	dsm_segment *segment;
	dsa_area *area;
	bool full;
	MemoryContextCallback on_reset;
};

static Directory *directory;

static void
open_directory(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);

	Directory *shared = ShmemInitStruct("unlearn commons", sizeof(Directory), &found);

	if (!found)
	{
		*shared = (Directory){.tranche = LWLockNewTrancheId()};
		SpinLockInit(&shared->mutex);
	}
	LWLockRelease(AddinShmemInitLock);
	LWLockRegisterTranche(shared->tranche, "UnlearnCommons");
	directory = shared;
}

static bool
has_room(size_t size)
{
	struct statvfs space;

	return dynamic_shared_memory_type != DSM_IMPL_POSIX ||
		   statvfs(SEGMENT_DIRECTORY, &space) != 0 ||
		   (double) space.f_bavail - (double) size / (double) space.f_frsize >=
			   SHARE_LEFT_FREE * (double) space.f_blocks;
}

/* The version's listing, or else a free one, or NULL.  The caller holds the mutex. */
static Listing *
listing_for(int64 stamp)
{
	Listing *end = directory->listings + Min(MOST_COMMONS, MaxBackends / BACKENDS_PER_COMMONS);
	Listing *vacant = NULL;

	for (Listing *listing = directory->listings; listing < end; listing++)
		if (listing->holders == 0)
			vacant = listing;
		else if (listing->database == MyDatabaseId && listing->stamp == stamp)
			return listing;
	return vacant;
}

static Listing
look_up(int64 stamp)
{
	SpinLockAcquire(&directory->mutex);

	const Listing *listing = listing_for(stamp);
	Listing copy = listing != NULL ? *listing : (Listing){.holders = -1};

	SpinLockRelease(&directory->mutex);
	return copy;
}

static void
release_listing(dsm_segment *segment, Datum listing)
{
	SpinLockAcquire(&directory->mutex);
	((Listing *) DatumGetPointer(listing))->holders--;
	SpinLockRelease(&directory->mutex);
}

/* Counts this process among a segment's holders.  Only a new segment may take a free listing. */
static bool
hold_listing(int64 stamp, dsm_segment *segment, bool is_new)
{
	dsm_handle handle = dsm_segment_handle(segment);

	SpinLockAcquire(&directory->mutex);

	Listing *listing = listing_for(stamp);

	if (listing != NULL && listing->holders == 0 && is_new)
		*listing = (Listing){MyDatabaseId, stamp, handle, 1};
	else if (listing != NULL && listing->holders > 0 && listing->handle == handle)
		listing->holders++;
	else
		listing = NULL;
	SpinLockRelease(&directory->mutex);
	if (listing != NULL)
		on_dsm_detach(segment, release_listing, PointerGetDatum(listing));
	return listing != NULL;
}

static void
leave(void *argument)
{
	Commons *commons = argument;

	if (commons->area != NULL)
		dsa_detach(commons->area);
	if (commons->segment != NULL)
		dsm_detach(commons->segment);
	commons->area = NULL;
	commons->segment = NULL;
}

static char *
at_offset(const Commons *commons, size_t offset)
{
	return (char *) dsm_segment_address(commons->segment) + offset;
}

typedef struct Joining
{
	Commons *commons;
	int64 stamp;
	size_t size;
	CommonsFiller fill;
	void *argument;
} Joining;

static bool
attach(const Joining *joining, dsm_handle handle)
{
	Commons *commons = joining->commons;

	commons->segment = dsm_attach(handle);
	if (commons->segment == NULL || !hold_listing(joining->stamp, commons->segment, false) ||
		dsm_segment_map_length(commons->segment) < BYTES_OFFSET + joining->size)
		return false;
	commons->area = dsa_attach_in_place(at_offset(commons, AREA_OFFSET), commons->segment);
	return true;
}

static bool
create(const Joining *joining)
{
	Commons *commons = joining->commons;

	if (has_room(joining->size))
		commons->segment = dsm_create(BYTES_OFFSET + joining->size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	if (commons->segment == NULL ||
		!joining->fill((uint8 *) at_offset(commons, BYTES_OFFSET), joining->argument))
		return false;

	Header *header = (Header *) at_offset(commons, 0);

	header->narrays = 0;
	LWLockInitialize(&header->lock, directory->tranche);
	commons->area = dsa_create_in_place(at_offset(commons, AREA_OFFSET), dsa_minimum_size(),
										directory->tranche, commons->segment);
	dsa_set_size_limit(commons->area, MOST_ARRAY_BYTES);
	return hold_listing(joining->stamp, commons->segment, true);
}

/* Until it is pinned, a mapping belongs to the subtransaction, whose failure would undo it. */
static void
join(void *argument)
{
	const Joining *joining = argument;
	Commons *commons = joining->commons;

	if (directory == NULL)
		open_directory();

	/* Of connections that come at once, all but one create in vain, and attach next round. */
	for (int round = 0; round < 2 && commons->area == NULL; round++)
	{
		Listing listing = look_up(joining->stamp);

		if (listing.holders > 0 ? !attach(joining, listing.handle)
								: listing.holders < 0 || round > 0 || !create(joining))
			leave(commons);
	}
	if (commons->area == NULL)
		return;
	dsm_pin_mapping(commons->segment);
	dsa_pin_mapping(commons->area);
}

Commons *
commons_join(MemoryContext context, int64 stamp, size_t size, CommonsFiller fill, void *argument)
{
	/* In parallel mode a failure could not be caught. */
	if (size < LEAST_MODEL_BYTES || !IsUnderPostmaster || IsInParallelMode())
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(context);
	Commons *commons = palloc0(sizeof(Commons));
	bool failed = attempt(join, &(Joining){commons, stamp, size, fill, argument}) != NULL;

	MemoryContextSwitchTo(caller);
	if (failed || commons->area == NULL)
		return NULL;
	commons->on_reset = (MemoryContextCallback){leave, commons};
	MemoryContextRegisterResetCallback(context, &commons->on_reset);
	return commons;
}

const uint8 *
commons_bytes(const Commons *commons)
{
	return (const uint8 *) at_offset(commons, BYTES_OFFSET);
}

typedef struct Interning
{
	Commons *commons;
	const void *items;
	size_t size;
	void *shared;
} Interning;

static void *
items_of(const Commons *commons, const Array *array)
{
	return (void *) CACHELINEALIGN(dsa_get_address(commons->area, array->items));
}

/* Arrays are found by their content, so none can be mistaken for another. */
static void
intern(void *argument)
{
	Interning *wanted = argument;
	Commons *commons = wanted->commons;
	Header *header = (Header *) at_offset(commons, 0);

	LWLockAcquire(&header->lock, LW_EXCLUSIVE);

	Array *array = header->arrays;
	Array *end = array + header->narrays;

	while (array < end && (array->size != wanted->size ||
						   memcmp(items_of(commons, array), wanted->items, wanted->size) != 0))
		array++;
	if (array == end && header->narrays < MOST_ARRAYS && !commons->full && has_room(wanted->size))
	{
		*array = (Array){wanted->size,
						 dsa_allocate_extended(commons->area, wanted->size + PG_CACHE_LINE_SIZE,
											   DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM)};
		if (DsaPointerIsValid(array->items))
		{
			memcpy(items_of(commons, array), wanted->items, wanted->size);
			header->narrays++;
		}
	}
	if (array < header->arrays + header->narrays)
		wanted->shared = items_of(commons, array);
	LWLockRelease(&header->lock);
}

typedef struct Labelling
{
	Commons *commons;
	size_t place;
	int number;
	const void *shared;
} Labelling;

/* Equal arrays are one, which keeps its first label. */
static void
label_or_find(void *argument)
{
	Labelling *wanted = argument;
	Header *header = (Header *) at_offset(wanted->commons, 0);
	bool finds = wanted->shared == NULL;

	LWLockAcquire(&header->lock, finds ? LW_SHARED : LW_EXCLUSIVE);
	for (Array *array = header->arrays; array < header->arrays + header->narrays; array++)
		if (finds && array->place == wanted->place && array->number == wanted->number)
			wanted->shared = items_of(wanted->commons, array);
		else if (!finds && array->place == 0 && items_of(wanted->commons, array) == wanted->shared)
			*array = (Array){array->size, array->items, wanted->place, wanted->number};
	LWLockRelease(&header->lock);
}

void *
commons_label(Commons *commons, ArrayLabel label, const void *shared)
{
	size_t place = (uintptr_t) label.place - (uintptr_t) at_offset(commons, 0);
	Labelling wanted = {commons, place, label.number, shared};

	if (place < BYTES_OFFSET || place >= dsm_segment_map_length(commons->segment) ||
		IsInParallelMode() || attempt(label_or_find, &wanted) != NULL)
		return NULL;
	return unconstify(void *, wanted.shared);
}

void *
commons_intern(Commons *commons, const void *items, size_t size)
{
	Interning wanted = {commons, items, size, NULL};

	if (size >= LEAST_BYTES && !IsInParallelMode())
		commons->full |= attempt(intern, &wanted) != NULL;
	return wanted.shared;
}
