#include "state/journal.h"

#include "base/text.h"
#include "os/journal.h"
#include "state/settings.h"

static bool send_by_socket(const char *journal, const char *entry, cs_file attached) {
    const char *name = cs_file_name(journal);
    cs_file connection = cs_os_connect_to_journal(name);
    if (connection < 0) return false;
    bool sent = !entry || cs_os_send_to_journal(connection, name, entry, attached);
    cs_os_close(connection);
    return sent;
}

/* The FIFO is the quicker way, but may be out of reach or full. */
void cs_journal_add(const char *entry) {
    if (!cs_settings.journal[0]) return;
    cs_file fifo = cs_os_open_to_append(cs_settings.journal);
    bool written = fifo >= 0 && cs_os_write(fifo, entry, strlen(entry) + 1);
    if (fifo >= 0) cs_os_close(fifo);
    if (!written) send_by_socket(cs_settings.journal, entry, CS_FILE_FAILED);
}

static void describe_event(struct cs_text *entry, const char *name, uint32_t process) {
    CS_TEXT_ADD(entry, "@", name, " ");
    cs_text_add_decimal(entry, process);
}

/* An entry of this size reaches a FIFO whole, and fits the small stack of a child of vfork(). */
enum { LONGEST_EVENT = 1024 };

void cs_journal_event(const char *name, uint32_t process, const char *detail) {
    CS_TEXT(entry, LONGEST_EVENT);
    describe_event(&entry, name, process);
    if (detail) CS_TEXT_ADD(&entry, " ", detail);
    cs_journal_add(entry.data);
}

bool cs_journal_reports_here(void) {
    return cs_settings.journal[0] && cs_os_shares_error_with(cs_settings.runner) &&
           send_by_socket(cs_settings.journal, NULL, CS_FILE_FAILED);
}

cs_file cs_journal_open_dump(const char *journal) {
    bool is_listening = send_by_socket(journal, NULL, CS_FILE_FAILED);
    return is_listening ? cs_os_create_in_memory() : CS_FILE_FAILED;
}

bool cs_journal_send_dump(const char *journal, cs_file dump) {
    CS_TEXT(entry, LONGEST_EVENT);
    describe_event(&entry, "dump", cs_os_process_id());
    bool sent = send_by_socket(journal, entry.data, dump);
    cs_os_close(dump);
    return sent;
}
