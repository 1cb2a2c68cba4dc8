/* Where the server enters the library.  Loading starts no thread and reads no table. */
#include "postgres.h"

#include "utils/guc.h"

#include "pg/answers/cache.h"
#include "pg/approximate/path.h"
#include "pg/base/compat.h"
#include "pg/base/settings.h"
#include "pg/capture/buffer.h"
#include "pg/capture/capture.h"
#include "pg/catalog/catalog.h"
#include "pg/manage/ddl.h"
#include "pg/planner/hook.h"
#include "pg/synthesis/scan.h"
#include "pg/worker/launcher.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();
	catalog_init();
	buffer_init();
	capture_init();
	ddl_init();
	cache_init();
	hook_init();
	approximate_init();
	launcher_init();
	synthetic_scan_init();
	MarkGUCPrefixReserved("unlearn");
}
