/* How the path of a Python source tells installed code from the user's own. A row matches anywhere
 * in a path that is written with "/". In it, "#" stands for a version such as 3.13t. */

/* The folders that package managers install into. */
PACKAGES("/site-packages/")
PACKAGES("/dist-packages/")

/* The standard library. */
STANDARD("<frozen ")
STANDARD("/lib/python#/")
STANDARD("/lib64/python#/")

/* The same on Windows. Elsewhere a folder of these names is more likely the user's. */
STANDARD_ON_WINDOWS("/Lib/")
STANDARD_ON_WINDOWS("Python#/lib/")
