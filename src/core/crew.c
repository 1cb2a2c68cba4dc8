#include "core/crew.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "core/numeric.h"

/* Waking a thread can take as long as a job, so it first waits awake. */
#define WAKEFUL_SECONDS 200e-6

/* A helper that has been kept from its core for this long stays away some times longer. */
#define CROWDED_SECONDS 1e-3
#define REST_FACTOR 4
#define MOST_REST_SECONDS 0.1

/* A helper ends after so long without a job, and one that failed to start is not tried sooner. */
#define IDLE_SECONDS 1

#define RANGES_PER_CHECK 32 /* for each thread */

/* The tasks that nobody has taken.  One word, so that no claim can mix up two jobs. */
typedef struct Offer
{
	_Alignas(uint64_t) uint16_t first;
	uint16_t end;
	int32_t threads;
} Offer;

static struct
{
	_Atomic Offer offer;
	atomic_int unfinished;
	Task task; /* read only by a thread that has claimed one */
	void *context;

	pthread_mutex_t lock;
	pthread_cond_t news;
	atomic_int sleepers;
	atomic_bool is_alive[MOST_THREADS];
	double next_start;
} crew = {.lock = PTHREAD_MUTEX_INITIALIZER, .news = PTHREAD_COND_INITIALIZER};

static double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + 1e-9 * (double) now.tv_nsec;
}

static bool
is_open_to(Offer offer, int thread)
{
	return offer.first < offer.end && thread < offer.threads;
}

/* The caller's thread waits for the end of a job, and a helper for a task. */
static bool
has_news(int thread)
{
	return thread == 0 ? crew.unfinished == 0 : is_open_to(atomic_load(&crew.offer), thread);
}

/* Where cores are short, a helper that came and went would only hold up the caller's thread. */
static void
give_way(void)
{
	double start = seconds_now();

	sched_yield();

	double lost = seconds_now() - start;

	if (lost > CROWDED_SECONDS)
		nanosleep(
			&(struct timespec){0, (long) (1e9 * LESSER(REST_FACTOR * lost, MOST_REST_SECONDS))},
			NULL);
}

/* False after IDLE_SECONDS without any. */
static bool
await_news(int thread)
{
	struct timespec limit;
	int status = 0;

	for (double start = seconds_now(); seconds_now() - start < WAKEFUL_SECONDS;)
	{
		if (has_news(thread))
			return true;
		if (thread != 0)
			give_way();
	}
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += IDLE_SECONDS;
	pthread_mutex_lock(&crew.lock);
	crew.sleepers++;
	while (status == 0 && !has_news(thread))
		status = pthread_cond_timedwait(&crew.news, &crew.lock, &limit);
	crew.sleepers--;
	pthread_mutex_unlock(&crew.lock);
	return status == 0;
}

static void
announce(void)
{
	if (crew.sleepers == 0)
		return;

	/* A sleeper that has missed the news holds the lock until it can be woken. */
	pthread_mutex_lock(&crew.lock);
	pthread_mutex_unlock(&crew.lock);
	pthread_cond_broadcast(&crew.news);
}

static void
take_tasks(int thread)
{
	for (Offer offer; is_open_to(offer = atomic_load(&crew.offer), thread);)
	{
		Offer rest = offer;
		int task = thread == 0 ? rest.first++ : --rest.end;

		if (!atomic_compare_exchange_weak(&crew.offer, &offer, rest))
			continue;
		crew.task(crew.context, task, thread);
		if (--crew.unfinished == 0 && thread != 0)
			announce();
	}
}

static void *
help(void *seat)
{
	atomic_bool *is_alive = seat;
	int thread = (int) (is_alive - crew.is_alive);

	while (await_news(thread))
		take_tasks(thread);
	*is_alive = false;
	return NULL;
}

/* It inherits a full signal mask, so that the program's handlers never run on it. */
static void
start_helper(atomic_bool *is_alive)
{
	sigset_t all;
	sigset_t before;
	pthread_t helper;

	if (seconds_now() < crew.next_start)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	*is_alive = true;
	if (pthread_create(&helper, NULL, help, is_alive) == 0)
		pthread_detach(helper);
	else
	{
		*is_alive = false;
		crew.next_start = seconds_now() + IDLE_SECONDS;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void
crew_start(int threads, int ntasks, Task task, void *context)
{
	Offer offer = {0, (uint16_t) ntasks, LESSER(threads, ntasks + 1)};

	crew.task = task;
	crew.context = context;
	crew.unfinished = ntasks;
	atomic_store(&crew.offer, offer);
	for (int thread = 1; thread < offer.threads; thread++)
		if (!crew.is_alive[thread])
			start_helper(&crew.is_alive[thread]);
	announce();
}

void
crew_finish(void)
{
	take_tasks(0);
	while (!has_news(0))
		await_news(0);
}

void
crew_run(int threads, int ntasks, Task task, void *context)
{
	if (threads > 1 && ntasks > 1)
	{
		crew_start(LESSER(threads, ntasks), ntasks, task, context);
		crew_finish();
	}
	else
		for (int i = 0; i < ntasks; i++)
			task(context, i, 0);
}

typedef struct Cover
{
	RangeTask task;
	void *context;
	int64_t first;
	int64_t count;
	int64_t grain;
} Cover;

static void
cover_range(void *context, int task, int thread)
{
	const Cover *cover = context;
	int64_t first = cover->first + task * cover->grain;

	cover->task(cover->context, first, LESSER(first + cover->grain, cover->count), thread);
}

void
crew_cover(Host *host, int64_t count, int64_t grain, RangeTask task, void *context)
{
	int64_t most = (int64_t) RANGES_PER_CHECK * host->threads;

	for (Cover cover = {task, context, 0, count, grain}; cover.first < count;
		 cover.first += most * grain)
	{
		int64_t left = (count - cover.first + grain - 1) / grain;

		crew_run(host->threads, (int) LESSER(left, most), cover_range, &cover);
		host_check(host);
	}
}
