/* A model's current version: its row of unlearn.state, and its bytes in unlearn.part. */
#ifndef UNLEARN_PG_STATE_H
#define UNLEARN_PG_STATE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "core/blob.h"
#include "pg/catalog/definition.h"

typedef enum Content
{
	CONTENT_NONE = 'n',  /* not trained */
	CONTENT_EMPTY = 'e', /* the table was truncated, so there is nothing to store */
	CONTENT_STORED = 's'
} Content;

typedef struct State
{
	int32 model;
	int64 version;
	int64 stamp; /* names the content and its queue in caches; a rollback never reuses one */
	Content content;
	int64 row_count;
	int64 size;
	uint32 checksum;
	int64 layout;
	List *binned; /* indexes of columns */
	TimestampTz published_at;
	double seconds; /* that the last version, or failure, took */

	/* Since the last version */
	int32 attempts;
	TimestampTz attempted_at;
	int32 error_code;
	char *error; /* or NULL */
	char *error_hint;

	int64 seal; /* of its triggers when its content was read (capture/triggers.h), or 0 */
} State;

/*
 * The snapshot under which to read a model and its queue, registered.  That is the caller's, unless
 * this transaction has changed the model, which it always does from the latest version.
 */
extern Snapshot state_snapshot(int32 model);

/* False if the snapshot, NULL for the latest, sees no such model; `state` is then untrained. */
extern bool state_read(int32 model, Snapshot snapshot, State *state);

/* Writes the state->size stored bytes.  False if they are damaged. */
extern bool state_read_bytes(const State *state, Snapshot snapshot, uint8 *bytes);

/* Takes the model's lock, and says whether this is still its latest state. */
extern bool state_lock_if_current(const State *state);

/* The rest need the model's lock. */
extern void state_write(const State *state);

/* Writes the state with a new stamp and content, rewriting only the parts that changed. */
extern void state_publish(const Definition *definition, State *state, Content content,
						  const Writer *bytes);

#endif
