/* Which build a module is, as docs/windows.md defines it. */
#include "base/code_hash.h"
#include "base/crc32.h"
#include "os/os.h"
#include "target/memory.h"
#include "target/windows/images.h"

struct code_view {
    char signature[4];
    GUID guid;
    uint32_t age;
    char path[1024];
};

static void add_guid(struct cs_text *text, const GUID *guid) {
    cs_text_add_hex(text, guid->Data1, 8);
    cs_text_add_hex(text, (uint32_t)guid->Data2 << 16 | guid->Data3, 8);
    for (size_t i = 0; i < sizeof guid->Data4; i++) cs_text_add_hex(text, guid->Data4[i], 2);
}

static void read_code_view(const struct cs_module *module, struct cs_module_facts *facts) {
    struct cs_span span = cs_image_directory(module, IMAGE_DIRECTORY_ENTRY_DEBUG);
    IMAGE_DEBUG_DIRECTORY entry;
    for (uintptr_t at = span.start;
         at + sizeof entry <= span.end && cs_peek_bytes(&entry, at, sizeof entry) == sizeof entry;
         at += sizeof entry) {
        struct code_view record = {.age = 0};
        if (entry.Type != IMAGE_DEBUG_TYPE_CODEVIEW || !entry.AddressOfRawData) continue;
        cs_peek_bytes(&record, module->start + entry.AddressOfRawData,
                      CS_MIN(entry.SizeOfData, sizeof record - 1));
        if (memcmp(record.signature, "RSDS", sizeof record.signature) != 0) continue;

        struct cs_text build_id = cs_text_in(facts->build_id, sizeof facts->build_id);
        add_guid(&build_id, &record.guid);
        /* An incremental link keeps the GUID. */
        if (record.age != 1) cs_text_add_hex(&build_id, record.age, 8);
        /* The folders before the name may hold the name of whoever built it. */
        cs_copy_string(facts->pdb, cs_file_name(record.path), sizeof facts->pdb);
        return;
    }
}

static bool hash_piece(uint32_t *crc, cs_file file, uint64_t offset, size_t size) {
    static char buffer[64 << 10];
    for (size_t count; size; offset += count, size -= count) {
        count = CS_MIN(size, sizeof buffer);
        if (!cs_read_at(file, offset, buffer, count)) return false;
        *crc = cs_crc32(*crc, buffer, count);
    }
    return true;
}

static void hash_file(cs_file file, const struct cs_module *module, struct cs_text *text) {
    struct cs_code_hash hash = {0, 0};
    for (size_t i = 0; i < module->header_count; i++) {
        IMAGE_SECTION_HEADER section = cs_image_section(module, i);
        if (!(section.Characteristics & IMAGE_SCN_MEM_EXECUTE)) continue;
        size_t size = CS_MIN(section.Misc.VirtualSize, section.SizeOfRawData);
        struct cs_code_pieces pieces = cs_code_pieces(size);
        for (size_t piece = 0; piece < pieces.count; piece++)
            if (!hash_piece(&hash.crc, file, section.PointerToRawData + piece * pieces.step,
                            pieces.size))
                return;
        hash.size += size;
    }
    cs_text_add_code_hash(text, hash);
}

/* A loaded file cannot be written, but it can be renamed and another put in its place. */
static cs_file open_file_of(const struct cs_module *module, IMAGE_NT_HEADERS *stored) {
    char path[CS_PATH_SIZE];
    cs_module_path(module, path, sizeof path);
    cs_file file = cs_os_open(path);
    if (file < 0) return file;
    uint32_t offset = cs_peek32(module->start + offsetof(IMAGE_DOS_HEADER, e_lfanew));
    IMAGE_NT_HEADERS loaded;
    if (cs_peek_bytes(&loaded, module->start + offset, sizeof loaded) == sizeof loaded &&
        cs_read_at(file, offset, stored, sizeof *stored)) {
        loaded.OptionalHeader.ImageBase = stored->OptionalHeader.ImageBase;
        if (memcmp(&loaded, stored, sizeof loaded) == 0) return file;
    }
    cs_os_close(file);
    return CS_FILE_FAILED;
}

/* From the file, as the loader changes the code in memory. */
void cs_module_add_code_hash(const struct cs_module *module, struct cs_text *text) {
    cs_file file = open_file_of(module, &(IMAGE_NT_HEADERS){.Signature = 0});
    if (file < 0) return;
    hash_file(file, module, text);
    cs_os_close(file);
}

/* The loader also overwrites the address that the image was linked for. */
void cs_image_identify(const struct cs_module *module, struct cs_module_facts *facts) {
    IMAGE_NT_HEADERS stored;
    read_code_view(module, facts);
    cs_file file = open_file_of(module, &stored);
    if (file < 0) return;
    facts->bias = module->start - stored.OptionalHeader.ImageBase;
    cs_os_close(file);
}
