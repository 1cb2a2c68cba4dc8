/* Runs code whose failure must not fail the user's statement. */
#ifndef UNLEARN_PG_ATTEMPT_H
#define UNLEARN_PG_ATTEMPT_H

/*
 * Returns NULL, or the error that the call raised after rolling its work back.  Cancellations
 * still propagate, and so does any error during a parallel query, which has no subtransactions.
 * On a standby, replay waits for the call, which may be made again if it has waited for a lock.
 */
extern ErrorData *attempt(void (*call)(void *argument), void *argument);

/* The same for a call that is too long for replay to wait.  A conflict with it ends the session. */
extern ErrorData *attempt_at_length(void (*call)(void *argument), void *argument);

/* The same for a call that only reads, and whose locks are not to be kept. */
extern ErrorData *attempt_and_unlock(void (*call)(void *argument), void *argument);

/* The same without notices, which can quote a value of the model that the query never meets. */
extern ErrorData *attempt_quietly(void (*call)(void *argument), void *argument);

/* By a user, a timeout or a shutdown.  Such an error must never be swallowed or reworded. */
static inline bool
is_cancellation(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION;
}

/* Someone else had a lock, so the same work may succeed later. */
static inline bool
is_contention(int code)
{
	return code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED;
}

#endif
