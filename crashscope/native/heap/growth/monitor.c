#include "heap/growth/monitor.h"

#include "base/settings.h"
#include "base/text.h"
#include "capture/announce.h"
#include "heap/growth/history.h"
#include "heap/system.h"
#include "heap/tables/latch.h"
#include "heap/track/tracker.h"
#include "os/os.h"

enum {
    SAMPLES_A_PERIOD = 4,
    LONGEST_PAUSE_MS = 1000,
    FIRST_DUMP_MS = 500,
    SHORTEST_DUMP_INTERVAL_MS = 1000,
    LONGEST_DUMP_INTERVAL_MS = 5000,
    REST_FACTOR = 50, /* the thread rests this many times as long as it works */
};

/* Rises at each start and stop, which tells an earlier thread to end. */
static _Atomic uint32_t session;
static _Atomic bool running, shares_descriptors;

/* Held while the thread checks its session and acts on that. */
static cs_latch latch;
static char path[CS_PATH_SIZE];

struct schedule {
    uint64_t next_dump_ms, dumped_bytes;
};

static uint64_t uptime_ms(void) { return cs_os_monotonic_ms() - cs_settings.started_ms; }

/* A process that is about to be killed for its memory cannot wait for the next dump. */
static bool is_dump_due(const struct schedule *schedule, const struct cs_survey *survey) {
    enum { SURGE = 64 << 20 };
    uint64_t surge = CS_MAX(schedule->dumped_bytes / 4, (uint64_t)SURGE);
    return strcmp(cs_settings.path, "-") != 0 && (survey->time_ms >= schedule->next_dump_ms ||
                                                  survey->bytes > schedule->dumped_bytes + surge);
}

static void dump(struct schedule *schedule, struct cs_survey *survey) {
    uint64_t start = uptime_ms();
    bool is_first = !*path;
    if (cs_survey_dump(survey, path) && is_first) {
        CS_TEXT(entry, CS_PATH_SIZE + 1);
        CS_TEXT_ADD(&entry, "+", path); /* to be reported only if the process is killed */
        cs_journal_add(entry.data);
    }
    uint64_t interval = CS_MIN(start / 32, (uint64_t)LONGEST_DUMP_INTERVAL_MS);
    interval = CS_MAX(interval, (uint64_t)SHORTEST_DUMP_INTERVAL_MS);
    schedule->next_dump_ms = start + CS_MAX(interval, (uptime_ms() - start) * REST_FACTOR);
    schedule->dumped_bytes = survey->bytes;
}

/* Returns how long to pause. The blocks are counted with no lock that a crash would wait for. */
static uint64_t sample(uint32_t own_session, struct schedule *schedule) {
    struct cs_survey survey = {.occasion = "running"};
    struct cs_tally sites = {.incomplete = false};
    uint64_t start = cs_os_cpu_time_us();
    if (cs_tracking() >= CS_TRACKING_TRACK) cs_survey_take(&survey, true);
    cs_tally_sites(&survey, &sites);
    uint64_t pause = (cs_os_cpu_time_us() - start) * REST_FACTOR / 1000;
    cs_latch_take(&latch);
    if (session == own_session) {
        uint64_t held = cs_dump_lock();
        if (survey.taken && !survey.live.incomplete && !sites.incomplete)
            cs_history_add(survey.time_ms, &sites);
        pause = CS_MAX(pause, CS_MIN(cs_history.period_ms / SAMPLES_A_PERIOD, 1000U));
        cs_dump_unlock(held);
        survey.time_ms = survey.taken ? survey.time_ms : uptime_ms();
        if (is_dump_due(schedule, &survey)) dump(schedule, &survey);
    }
    cs_latch_open(&latch);
    cs_tally_free(&sites);
    cs_survey_free(&survey);
    return pause;
}

static void monitor(void) {
    enum { FIRST_PAUSE_MS = 50 };
    uint32_t own_session = session;
    struct schedule schedule = {uptime_ms() + FIRST_DUMP_MS, 0};
    uint64_t next_sample_ms = uptime_ms() + FIRST_PAUSE_MS;
    cs_os_mark_this_stack();
    if (!shares_descriptors) cs_os_use_own_descriptors();
    while (running && session == own_session && !cs_os_program_threads_ended()) {
        uint64_t now = uptime_ms();
        if (now < next_sample_ms)
            cs_os_wait(&session, own_session,
                       (unsigned)CS_MIN(next_sample_ms - now, (uint64_t)LONGEST_PAUSE_MS));
        else
            next_sample_ms = now + sample(own_session, &schedule);
    }
}

static void next_session(bool runs) {
    bool taken = cs_latch_take(&latch);
    running = runs;
    session++;
    if (taken) cs_latch_open(&latch);
    cs_os_wake(&session);
    if (runs) cs_os_start_service(monitor, "crashscope-heap");
}

static void share_descriptors(void) {
    shares_descriptors = true;
    if (running && cs_tracking() >= CS_TRACKING_TRACK) next_session(true);
}

void cs_monitor_start(void) {
    cs_os_prepare_own_descriptors(share_descriptors);
    next_session(true);
}

void cs_monitor_stop(void) { next_session(false); }

void cs_monitor_finish(struct cs_survey *survey) {
    bool written = cs_survey_dump(survey, path);
    /* Under `crashscope run` the report follows at once, and says where the dump is. */
    if (written && cs_settings.under_run && strcmp(path, "-") != 0)
        cs_journal_add(path);
    else
        cs_announce("heap report", written ? path : NULL);
    *path = '\0';
}

void cs_monitor_withdraw(void) {
    if (*path) cs_os_remove(path);
    *path = '\0';
}

void cs_monitor_after_fork(void) {
    running = false;
    *path = '\0';
    cs_latch_open(&latch);
}
