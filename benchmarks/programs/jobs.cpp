// Ordinary jobs that need much memory: `jobs NAME [dump]`.
#include <dlfcn.h>
#include <map>
#include <random>
#include <string>
#include <vector>

#define STEP __attribute__((noinline))

STEP void add_words(std::map<std::string, int> &index) {
    for (int i = 0; i < 1000000; i++) index["a word that is long " + std::to_string(i)] = i;
}

STEP void add_documents(std::vector<std::string> &documents) {
    for (int i = 0; i < 40000; i++) documents.emplace_back(1000 + i % 4000, 'x');
}

STEP void add_edges(std::vector<std::vector<long>> &graph) {
    std::mt19937 random(1);
    for (int i = 0; i < 12000000; i++) graph[random() % graph.size()].push_back(i);
}

STEP void add_distances(std::vector<double> &distances) { distances.assign(12000000, 1.0); }

int main(int argc, char **argv) {
    if (argv[1] == std::string("word_index")) {
        std::map<std::string, int> index;
        std::vector<std::string> documents;
        add_words(index);
        add_documents(documents);
    } else {
        std::vector<std::vector<long>> graph(300000);
        std::vector<double> distances;
        add_edges(graph);
        add_distances(distances);
    }
    using Writer = const char *(*)(char *, size_t);
    char path[4096];
    if (argc > 2) ((Writer)dlsym(RTLD_DEFAULT, "crashscope_write_dump"))(path, sizeof path);
}
