#include "capture/announce.h"

#include "base/text.h"
#include "capture/format/output.h"
#include "os/os.h"
#include "state/journal.h"

static void add_shell_word(struct cs_text *text, const char *word) {
    bool needs_quotes = word[strcspn(word, " !\"#$&'()*;<>?[\\]^`{|}")];
    CS_TEXT(quoted, CS_PATH_SIZE + 64);
    for (; *word; word++) {
        if (*word == CS_SHELL_QUOTE) CS_TEXT_ADD(&quoted, "'\\'");
        cs_text_add_char(&quoted, *word);
    }
    if (needs_quotes) cs_text_add_char(text, CS_SHELL_QUOTE);
    cs_text_add_printable(text, quoted.data);
    if (needs_quotes) cs_text_add_char(text, CS_SHELL_QUOTE);
}

void cs_announce(const char *event, const char *path) {
    CS_TEXT(message, 3 * CS_PATH_SIZE);
    CS_TEXT_ADD(&message, "\ncrashscope: ", event, " in process ");
    cs_text_add_decimal(&message, cs_os_process_id());
    if (!path) {
        CS_TEXT_ADD(&message, "; no dump could be written\n");
    } else if (strcmp(path, CS_HANDED_TO_RUN) == 0) {
        CS_TEXT_ADD(&message, "; `crashscope run` has the dump\n");
    } else if (strcmp(path, "-") == 0) {
        CS_TEXT_ADD(&message, "; the dump is above\n",
                    "crashscope: save this output and read it with: crashscope symbolize FILE\n");
    } else {
        cs_journal_add(path);
        CS_TEXT_ADD(&message, "; the dump is ");
        cs_text_add_printable(&message, path);
        if (!cs_journal_reports_here()) {
            CS_TEXT_ADD(&message, "\ncrashscope: read it with: crashscope symbolize ");
            add_shell_word(&message, path);
        }
        cs_text_add_char(&message, '\n');
    }
    cs_os_write_error(message.data, message.length);
}
