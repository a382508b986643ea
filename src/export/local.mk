libhssrecon_a_SOURCES += src/export/decimal.c src/export/decimal.h src/export/dicom.c \
	src/export/dicom_element.c src/export/dicom_element.h src/export/dicom_image.c \
	src/export/dicom_image.h src/export/export.c src/export/geometry.c src/export/geometry.h \
	src/export/json.c src/export/nifti.c src/export/png.c src/export/writers.h

check_PROGRAMS += tests/unit/export/decimal_test
