// Counts words and their neighbours with the standard containers, as much C++ code does.
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <vector>

int main() {
    std::minstd_rand random;
    size_t total = 0;
    for (int document = 0; document < 150; document++) {
        std::vector<std::string> words;
        for (int i = 0; i < 2000; i++)
            words.push_back("a-word-of-the-text-" + std::to_string(random() % 500));
        std::map<std::string, std::map<std::string, int>> followers;
        for (size_t i = 1; i < words.size(); i++) followers[words[i - 1]][words[i]]++;
        for (auto &[word, counts] : followers) total += counts.size();
    }
    std::printf("%zu pairs\n", total);
}
