/* An extension with the usual faults of reference counting. */
#include <Python.h>

static PyObject *keep(PyObject *module, PyObject *object) {
    Py_INCREF(object);
    Py_RETURN_NONE;
}

static PyObject *pair(PyObject *module, PyObject *object) {
    PyObject *set = PySet_New(NULL); // made
    PySet_Add(set, object);
    return Py_BuildValue("O", set);
}

static PyObject *count(PyObject *module, PyObject *dict) {
    return PyLong_FromSsize_t(PyList_Size(PyDict_Items(dict)));
}

static PyMethodDef methods[] = {
    {"count", count, METH_O}, {"keep", keep, METH_O}, {"pair", pair, METH_O}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "leaky", NULL, -1, methods};

PyMODINIT_FUNC PyInit_leaky(void) { return PyModule_Create(&definition); }
