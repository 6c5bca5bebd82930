// Instantiates much of the standard library, for deep inlining and long names.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>

std::string word_counts(std::istream &input, const std::string &pattern) {
    std::unordered_map<std::string, std::shared_ptr<int>> counts;
    std::regex word(pattern);
    for (std::string line; std::getline(input, line);) {
        for (std::sregex_iterator at(line.begin(), line.end(), word), end; at != end; ++at)
            ++*counts.emplace(at->str(), std::make_shared<int>()).first->second;
    }
    std::multimap<int, std::string, std::function<bool(int, int)>> ranked(std::greater<int>{});
    for (auto &entry : counts)
        ranked.emplace(*entry.second, entry.first);
    std::vector<std::pair<int, std::string>> rows(ranked.begin(), ranked.end());
    std::stable_sort(rows.begin(), rows.end(),
                     [](auto &left, auto &right) { return left.second < right.second; });
    std::ostringstream text;
    for (auto &row : rows)
        text << row.first << ' ' << row.second << '\n';
    return text.str();
}

static const int printed = (std::cout << word_counts(std::cin, "\\w+"), 0);
