/* A C extension with a bug: post() does not check that the account still exists. */
#include <Python.h>

struct account {
    long number;
    char owner[16];
    long balance;
};

static struct account *accounts[100];

static void credit(struct account *account, long amount) {
    account->balance += amount;
}

static struct account **slot_for(long number) {
    return &accounts[(unsigned long)number % 100];
}

static PyObject *open_account(PyObject *module, PyObject *number) {
    *slot_for(PyLong_AsLong(number)) = calloc(1, sizeof(struct account));
    Py_RETURN_NONE;
}

static PyObject *close_account(PyObject *module, PyObject *number) {
    struct account **slot = slot_for(PyLong_AsLong(number));
    free(*slot);
    *slot = NULL;
    Py_RETURN_NONE;
}

static PyObject *post(PyObject *module, PyObject *arguments) {
    long number, amount;
    if (!PyArg_ParseTuple(arguments, "ll", &number, &amount)) return NULL;
    credit(*slot_for(number), amount);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"open_account", open_account, METH_O},
    {"close_account", close_account, METH_O},
    {"post", post, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ledger", NULL, -1, methods};

PyMODINIT_FUNC PyInit_ledger(void) {
    return PyModule_Create(&definition);
}
