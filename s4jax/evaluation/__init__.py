"""The COCO, VOC 2007 and ICDAR 2015 protocols."""
